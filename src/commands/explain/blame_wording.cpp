#include "commands/explain/blame_wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "model/stage.h"
#include "results/summary/budget_split.h"
#include "results/summary/summary.h"

namespace tokenpace::explain {
namespace {

using results::StageShare;

const StageShare& share_of(const Explanation& found, const std::string& name) {
  return *std::ranges::find(found.stages->shares.stages, name, &StageShare::name);
}

std::string stage_words(const Explanation& found, const std::string& name) {
  if (name == untimed_stage) return "no stage that was timed";
  return printable(name, 60) +
         (found.stages->wrappers.contains(name) ? ", outside the spans that it holds" : "");
}

// "a (120 ms) and b (118 ms)"
std::string list_of_rivals(const Explanation& found, const std::vector<std::string>& names,
                           auto figure) {
  constexpr std::size_t most = 4;
  std::vector<std::string> all = map_to_vector(names, [&](const std::string& name) {
    return fmt::format("{} ({})", printable(name, 60),
                       format_ms(std::invoke(figure, share_of(found, name))));
  });
  if (all.size() > most) {
    all.resize(most);
    all.back() = count_of(std::ssize(names) - std::ssize(all) + 1, "other");
  }
  const std::string last = all.back();
  all.pop_back();
  return join(all, ", ") + " and " + last;
}

std::string of_the_mean(const Explanation& found) {
  const std::vector<std::string>& names = found.stages->for_the_mean;
  const std::string opening = fmt::format(
      "Of the mean wait of {} for {}", format_ms(found.mean.wait_ms),
      found.of_tasks() ? "a task" + (results::is_traced(found.conditions)
                                         ? fmt::format(" ({})", printable(found.label, 80))
                                         : "")
                       : fmt::format("a {} from {}", wait_name(found), found.conditions.target));
  if (names.size() > 1) {
    return fmt::format("{}, the largest stages are too close to tell apart: {}.", opening,
                       list_of_rivals(found, names, &StageShare::mean_ms));
  }
  const double ms = share_of(found, names.front()).mean_ms;
  return fmt::format("{}, {} ({:.0f}%) is in {}.", opening, format_ms(ms),
                     100 * ms / std::max(found.mean.wait_ms, 1e-6),
                     stage_words(found, names.front()));
}

std::string of_the_tail(const Explanation& found) {
  const std::vector<std::string>& names = found.stages->for_the_tail;
  if (found.tail.requests < fewest_for_a_tail) {
    return fmt::format("There were too few {}s to say what holds up the {}.", found.noun(),
                       tail_name(found));
  }
  const std::string longer = format_ms(found.tail.wait_ms - found.mean.wait_ms);
  if (found.tail.wait_ms - found.mean.wait_ms < 0.01)
    return fmt::format("The {} wait no longer.", tail_name(found));
  if (names.empty()) return fmt::format("The {} wait only {} longer.", tail_name(found), longer);
  const auto extra_ms = [](const StageShare& share) { return share.tail_ms - share.mean_ms; };
  const std::string opening = fmt::format("The {} wait {} longer", tail_name(found), longer);
  if (names.size() > 1) {
    return fmt::format("{}, and no one stage is clearly the cause. They spend more in {}.", opening,
                       list_of_rivals(found, names, extra_ms));
  }
  return fmt::format("{}, and spend {} more in {}.", opening,
                     format_ms(extra_ms(share_of(found, names.front()))),
                     stage_words(found, names.front()));
}

std::vector<std::string> of_the_mean_and_tail(const Explanation& found) {
  const StageBlame& blame = *found.stages;
  const std::string noun = found.noun();
  const std::string left_out =
      "These times leave out " +
      (blame.unfinished > 0 ? count_of(blame.unfinished, "unfinished " + noun) : "") +
      (blame.unfinished > 0 && found.timed_out > 0 ? " and " : "") +
      (found.timed_out > 0 ? count_of(found.timed_out, noun) + " that timed out" : "");
  if (found.bias == Bias::sampled) {
    return {
        "A sampler kept some traces more readily than others, so no stage is blamed. These "
        "times are only of those that it kept."};
  }
  if (found.bias == Bias::unfinished)
    return {left_out + ". So many could change any of them, so no stage is blamed."};
  if (found.bias == Bias::unfinished_tail) {
    return {of_the_mean(found),
            fmt::format("{}, which may be the slowest, so the {} are not given.", left_out,
                        tail_name(found))};
  }
  std::vector sentences{of_the_mean(found), of_the_tail(found)};
  if (blame.unfinished > 0) sentences.push_back(left_out + ".");
  return sentences;
}

}  // namespace

std::string wait_name(const Explanation& found) {
  if (found.of_tasks()) return "whole task";
  return results::first_output_is_sound(found.conditions) ? "first sound" : "first output";
}

std::string tail_name(const Explanation& found) {
  return fmt::format("slowest {:g}%", 100 - found.percent);
}

std::vector<std::string> blame_sentences(const Explanation& found) {
  std::vector<std::string> sentences = of_the_mean_and_tail(found);
  std::vector<std::string> failures;
  std::int64_t failed = 0;
  for (const auto& [stage, count] : found.stages->failed) {
    failures.push_back(fmt::format("{} in {}", format_count(count), printable(stage, 60)));
    failed += count;
  }
  if (failed > 0) {
    sentences.push_back(fmt::format("These times leave out {} that failed: {}.",
                                    count_of(failed, found.noun()), join(failures, ", ")));
  }
  return sentences;
}

}  // namespace tokenpace::explain
