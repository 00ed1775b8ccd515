#include "commands/explain/task_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/explain/advice.h"
#include "commands/explain/task_patterns.h"
#include "results/summary/summary.h"
#include "stats/percentile.h"

namespace tokenpace::explain {
namespace {

// One pattern over all the tasks.
struct Tally {
  Tally(std::span<const Turn> tasks, const auto& find) {
    for (const Turn& task : tasks) {
      const Occurrence seen = find(task);
      const double occurs = seen.count > 0 ? 1 : 0;
      const double ms = seen.count > 0 ? seen.saved_ms(task) : 0;
      share.add(occurs);
      saved.add(ms);
      if (task.in_tail) {
        tail_share.add(occurs);
        tail_saved.add(ms);
      }
      if (seen.count == 0) continue;
      count.add(seen.count);
      waited_ms.add(seen.waited_ms);
      for (const auto& [name, weight] : seen.weights) weights[name] += weight;
    }
  }

  // The heaviest first, without those that are small beside it.
  [[nodiscard]] std::vector<std::string> leading() const {
    constexpr std::size_t most = 3;
    std::vector<std::pair<std::string, double>> all(weights.begin(), weights.end());
    std::ranges::sort(all, {},
                      [](const auto& each) { return std::pair(-each.second, each.first); });
    std::vector<std::string> names;
    for (const auto& [name, weight] : all) {
      if (names.size() < most && weight >= 0.1 * all.front().second) names.push_back(name);
    }
    return names;
  }

  stats::Moments share, tail_share, saved, tail_saved;
  stats::Moments count, waited_ms;  // in a task that has it
  std::map<std::string, double> weights;
};

std::string list_of_stages(const std::vector<std::string>& names) {
  return join(map_to_vector(names, [](const std::string& name) { return printable(name, 60); }),
              ", ");
}

// "1 call", "2.4 calls"
std::string about_count(double mean, std::string_view noun) {
  const std::string number = fmt::format("{:g}", std::round(mean * 10) / 10);
  return fmt::format("{} {}{}", number, noun, number == "1" ? "" : "s");
}

std::string percent_of(double share) {
  return share > 0 && share < 0.01 ? "under 1%" : fmt::format("{:.0f}%", 100 * share);
}

class TaskAdviser {
 public:
  TaskAdviser(const Explanation& found, std::span<const Turn> tasks)
      : found_(found), tasks_(tasks) {}

  std::vector<Advice> all(std::span<const Explanation> calls) && {
    on_tools_in_turn();
    on_repeats();
    on_retries();
    for (const Explanation& stage : calls) {
      if (stage.conditions.generates()) on_growing_context(stage);
    }
    for (const std::string& name : found_.stages->for_the_tail) on_spikes(name);
    on_time_in_no_span();
    return std::move(advice_);
  }

 private:
  // `advice.evidence` goes on from "In 40% of tasks, ".
  [[nodiscard]] Advice with_figures(Advice advice, const Tally& tally) const {
    advice.saved_ms = tally.saved.mean;
    advice.tail_saved_ms = tally.tail_saved.mean;
    advice.share = tally.share.mean;
    advice.tail_share = tally.tail_share.mean;
    const bool tail_differs = found_.knows_tail() && found_.tail.requests >= fewest_for_a_tail &&
                              std::abs(tally.tail_share.mean - tally.share.mean) > 0.2;
    advice.evidence = fmt::format(
        "In {} of {}s{}, {}", percent_of(tally.share.mean), found_.noun(),
        tail_differs ? fmt::format(" ({} of the slowest)", percent_of(tally.tail_share.mean)) : "",
        advice.evidence);
    return advice;
  }

  void offer(Advice advice, const Tally& tally) {
    advice = with_figures(std::move(advice), tally);
    if (worth_offering(advice, found_)) advice_.push_back(std::move(advice));
  }

  void on_tools_in_turn() {
    const Tally tally(tasks_, tools_in_turn);
    if (tally.count.n == 0) return;
    offer({.code = "overlap",
           .title = "Run tools side by side",
           .evidence =
               fmt::format("{} ran one after another with no model call between them, and "
                           "may not need to: {}.",
                           about_count(tally.count.mean, "tool"), list_of_stages(tally.leading())),
           .apply = "Start all the tools that one reply asks for together, and wait for them all.",
           .when = "if none needs another's result",
           .stage = tally.leading().front()},
          tally);
  }

  void on_repeats() {
    const Tally tally(tasks_, repeated_calls);
    if (tally.count.n == 0) return;
    offer({.code = "repeated_calls",
           .title = "Do not repeat a call",
           .evidence =
               fmt::format("{} had the same name and input as one that had already "
                           "succeeded: {}.",
                           about_count(tally.count.mean, "call"), list_of_stages(tally.leading())),
           .apply = "Keep each result for the length of the task, and give it again when the same "
                    "input comes.",
           .when = "if the first answer still holds",
           .stage = tally.leading().front()},
          tally);
  }

  void on_retries() {
    const Tally tally(tasks_, retries);
    if (tally.count.n == 0) return;
    const bool waits = tally.waited_ms.mean >= results::clock_tolerance_ms;
    offer(
        {.code = "retries",
         .title = "Mend what fails and is tried again",
         .evidence = fmt::format(
             "{} failed and had to be made again{}: {}.", about_count(tally.count.mean, "attempt"),
             waits ? fmt::format(", with {} of waiting between", format_ms(tally.waited_ms.mean))
                   : "",
             list_of_stages(tally.leading())),
         .apply = "Find the error in those spans. Until it is mended, shorten the timeout and the "
                  "pause before a retry.",
         .stage = tally.leading().front()},
        tally);
  }

  void on_growing_context(const Explanation& stage) {
    constexpr double least_share = 0.05, least_of_the_wait = 0.1;
    const std::string& name = stage.conditions.target;
    const auto& curve = stage.curve;
    const bool timed = curve && curve->ms_per_token > 2 * curve->slope_error;
    Growth growth;
    const Tally tally(tasks_, [&](const Turn& task) {
      return growing_context(task, name, timed ? &*curve : nullptr, growth);
    });
    if (tally.count.n == 0) return;
    const auto tokens = [](const stats::Moments& all) {
      return format_count(std::llround(all.mean));
    };
    Advice advice{
        .code = "growing_context",
        .title = "Stop the context from growing",
        .evidence = fmt::format(
            "the input grew from {} to {} tokens over {}. {}", tokens(growth.first),
            tokens(growth.last), about_count(tally.count.mean, "call"),
            growth.cached.n == 0
                ? "The spans do not say how many were cached."
                : fmt::format("Of the last call's, {} were cached.", tokens(growth.cached))),
        .apply =
            "Only append to the prompt, so that the server can cache what it has read. Shorten "
            "tools' results, and drop or summarise old steps.",
        .when = timed ? "if no call reads more than the first" : "",
        .stage = name};
    if (timed) {
      offer(std::move(advice), tally);
      return;
    }
    const auto own =
        std::ranges::find(found_.stages->shares.stages, name, &results::StageShare::name);
    if (tally.share.mean < least_share || own->mean_ms < least_of_the_wait * found_.mean.wait_ms)
      return;
    advice.evidence += " Their times do not show what that costs.";
    Advice& added = advice_.emplace_back(with_figures(std::move(advice), tally));
    added.saved_ms = added.tail_saved_ms = std::nullopt;
  }

  // A model's slow calls have advice of their own, and so have the stages inside a wrapper.
  void on_spikes(const std::string& name) {
    std::vector<double> lengths;
    for (const Turn& task : tasks_) {
      for (const Stage& stage : task.stages) {
        if (stage.parent && task.stages[*stage.parent].name == name) return;
        if (stage.name != name) continue;
        if (stage.kind == Stage::Kind::model) return;
        if (stage.status.value_or(Status::ok) == Status::ok) lengths.push_back(stage.ms);
      }
    }
    const double usual_ms = stats::median(std::move(lengths)).value_or(0);
    const Tally tally(tasks_, [&](const Turn& task) { return spikes(task, name, usual_ms); });
    if (tally.count.n == 0) return;
    offer({.code = "spikes",
           .title = "Find why some calls are far slower",
           .evidence =
               fmt::format("a call took about {}, where {} is usual.",
                           format_ms(tally.weights.at(name) / (tally.count.n * tally.count.mean)),
                           format_ms(usual_ms)),
           .apply = "Look at those spans for a cold start, a large input or a lock. If the call "
                    "is safe to repeat, send a second copy when the first is late.",
           .when = "if they can be as quick as the rest",
           .stage = name},
          tally);
  }

  void on_time_in_no_span() {
    const Tally tally(tasks_, time_in_no_span);
    if (tally.count.n == 0) return;
    const auto place_and_time = [&](const std::string& place) {
      return fmt::format("{} {}", format_ms(tally.weights.at(place) / tally.count.n), place);
    };
    offer(
        {.code = "untimed",
         .title = "Find what runs in no span",
         .evidence = fmt::format("time passed that no span accounts for: {}.",
                                 join(map_to_vector(tally.leading(), place_and_time), "; ")),
         .apply = "Put a span around the code that runs there. Look for a sleep, a lock, a queue, "
                  "or a client that is not instrumented.",
         .when = "if all of it can go"},
        tally);
  }

  const Explanation& found_;
  std::span<const Turn> tasks_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise_on_tasks(const Explanation& found, std::span<const Turn> tasks,
                                    std::span<const Explanation> calls) {
  return TaskAdviser(found, tasks).all(calls);
}

}  // namespace tokenpace::explain
