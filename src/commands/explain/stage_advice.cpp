#include "commands/explain/stage_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "base/lists.h"
#include "base/units.h"
#include "commands/explain/advice.h"
#include "commands/explain/task_advice.h"
#include "commands/explain/task_patterns.h"
#include "commands/explain/what_if.h"
#include "llm/client/turn_reader.h"

namespace tokenpace::explain {
namespace {

using llm::end_of_turn_stage;

// In tokens: "Sure, I can help with that." and an ordinary sentence.
constexpr double brief_sentence = 8, usual_sentence = 15;

using TurnChanges = std::function<std::vector<StageChange>(const Turn&)>;

TurnChanges each_stage(std::function<double(const Stage&)> saved_ms) {
  return [saved_ms = std::move(saved_ms)](const Turn& turn) {
    return map_to_vector(turn.stages,
                         [&](const Stage& stage) { return StageChange{saved_ms(stage)}; });
  };
}

// Calls `visit` with each of a turn's successions in which neither is or holds a call of a model,
// whose input and output tie it to its place. An application's tools have advice of their own.
void for_each_two_lookups(const Turn& turn, bool of_an_application, const auto& visit) {
  const std::vector<bool> tools = tool_steps(turn.stages);
  std::vector<bool> has_model(turn.stages.size());
  for (std::size_t i = turn.stages.size(); i-- > 0;) {
    const Stage& stage = turn.stages[i];
    has_model[i] = has_model[i] || stage.kind == Stage::Kind::model;
    if (has_model[i] && stage.parent) has_model[*stage.parent] = true;
  }
  std::set<std::string_view> failed;
  for (const auto& [first, second] : turn.successions()) {
    if (turn.stages[first].status.value_or(Status::ok) != Status::ok)
      failed.insert(turn.stages[first].name);
    // A retry waits for its pause on purpose.
    if (failed.contains(turn.stages[second].name)) continue;
    const bool may_overlap =
        !of_an_application || (follows_at_once(turn.stages[first], turn.stages[second]) &&
                               !(tools[first] && tools[second]));
    if (may_overlap && !has_model[first] && !has_model[second]) visit(first, second);
  }
}

class StageAdviser {
 public:
  StageAdviser(const Explanation& found, std::span<const Turn> turns,
               std::span<const Explanation> calls)
      : found_(found), conditions_(found.conditions), turns_(turns), calls_(calls) {}

  std::vector<Advice> all() && {
    for (const Explanation& stage : calls_) {
      for (const Advice& advice : stage.advice) carry_over(advice, stage);
      if (stage.conditions.generates()) on_generation(stage);
      if (stage.conditions.target == detecting_stage(found_)) on_end_of_turn(stage);
    }
    if (conditions_.operation() != Operation::realtime) on_lookups();
    if (of_an_application()) append_all(advice_, advise_on_tasks(found_, turns_, calls_));
    if (const Advice cap = raise_the_cap(found_); worth_offering(cap, found_))
      advice_.push_back(cap);
    return ranked(std::move(advice_));
  }

 private:
  [[nodiscard]] bool is_pipeline() const { return conditions_.operation() == Operation::pipeline; }
  // Did the user's own code run the stages, and not a pipeline or a session of ours?
  [[nodiscard]] bool of_an_application() const { return conditions_.route || found_.of_tasks(); }

  // The stage of one of these kinds that is next to this one on the critical path, in most turns.
  [[nodiscard]] const Explanation* neighbour(const Explanation& stage, bool after,
                                             std::initializer_list<Operation> kinds) const {
    std::map<std::string, std::size_t> counts;
    for (const Turn& turn : turns_) {
      for (const auto& [first, second] : turn.successions()) {
        if (turn.stages[after ? first : second].name == stage.conditions.target)
          ++counts[turn.stages[after ? second : first].name];
      }
    }
    const auto found = std::ranges::find_if(calls_, [&](const Explanation& other) {
      return std::ranges::count(kinds, other.conditions.operation()) > 0 &&
             2 * counts[other.conditions.target] >= turns_.size();
    });
    return found == calls_.end() ? nullptr : &*found;
  }

  // With a fixed number of users, a turn that ends sooner only rejoins the longest queue sooner.
  [[nodiscard]] const StageParts* longest_queue() const {
    const auto& all = found_.stages->parts;
    const auto queue_ms = [](const StageParts& stage) { return stage.mean.ms(Part::queue); };
    const auto longest = std::ranges::max_element(all, {}, queue_ms);
    const bool holds_the_pace = conditions_.virtual_users() > 1 && longest != all.end() &&
                                queue_ms(*longest) > 0.2 * found_.mean.wait_ms;
    return holds_the_pace ? &*longest : nullptr;
  }

  void offer(Advice advice, const TurnChanges& changes) {
    stats::Moments all;
    stats::Moments tail;
    for (const Turn& turn : turns_) {
      const double ms = saved_by(turn.stages, turn.whole.wait_ms(), changes(turn));
      all.add(ms);
      if (turn.in_tail) tail.add(ms);
    }
    advice.saved_ms = all.mean;
    advice.tail_saved_ms = tail.mean;
    const bool ends_no_sooner =
        advice.code == "trim_silence" || advice.code == "shorter_first_sentence";
    const StageParts* queue = longest_queue();
    if (queue != nullptr && queue->name != advice.stage && !ends_no_sooner) {
      advice.when += fmt::format("{}once {} no longer queues", advice.when.empty() ? "" : ", and ",
                                 queue->name);
    }
    if (worth_offering(advice, found_)) advice_.push_back(std::move(advice));
  }

  // The length to which a stage's slower calls would have to come down, to save this much a call.
  [[nodiscard]] double ceiling_ms(const std::string& name, double saved_ms) const {
    std::vector<double> lengths;
    for (const Turn& turn : turns_) {
      for (const Stage& stage : turn.stages) {
        if (stage.name == name && !stage.background)
          lengths.push_back(stage.handoff_ms.value_or(stage.ms));
      }
    }
    std::ranges::sort(lengths, std::ranges::greater{});
    double kept_ms = -saved_ms * static_cast<double>(lengths.size());
    double ceiling = 0;
    for (std::size_t i = 0; i < lengths.size() && (i == 0 || lengths[i] > ceiling); ++i) {
      kept_ms += lengths[i];
      ceiling = kept_ms / static_cast<double>(i + 1);
    }
    return ceiling;
  }

  // Does advice for a target by itself hold for it as a stage? If so, this words it for one.
  [[nodiscard]] bool adapt(Advice& advice, const Explanation& stage) const {
    const std::string& name = stage.conditions.target;
    if (advice.code == "less_context" ||
        (advice.code == "smaller_model" && name == detecting_stage(found_)))
      return false;
    // Only a pipeline's last stage can show its user a part of its reply.
    if (advice.code == "streaming" &&
        (!is_pipeline() || of_an_application() ||
         neighbour(stage, true,
                   {Operation::speech, Operation::generation, Operation::embeddings,
                    Operation::service, Operation::rerank}) != nullptr))
      return false;
    if (advice.code == "shorter_prompt" &&
        neighbour(stage, false, {Operation::rerank, Operation::service}) != nullptr) {
      advice.code = "fewer_passages";
      advice.title = "Put half as many passages in the prompt";
      advice.when = "if they are most of it";
      advice.apply =
          fmt::format("{}, and check the answers with tokenpace pick --eval.",
                      of_an_application() ? "Lower top-k" : "Lower the pipeline's passages");
    }
    advice.stage = name;
    return true;
  }

  void carry_over(Advice advice, const Explanation& stage) {
    if (!adapt(advice, stage)) return;
    const std::string& name = stage.conditions.target;
    // Such a saving is of other requests than these turns, or unknown.
    if (!advice.saved_ms || advice.elsewhere) {
      const bool matters = advice.elsewhere
                               ? worth_offering(advice, found_)
                               : advice.urgent || name == found_.stages->for_the_mean.front();
      if (matters) advice_.push_back(std::move(advice));
      return;
    }
    const double saved_ms = *advice.saved_ms;
    const bool of_the_slow_calls =
        advice.code == "more_replicas" || advice.code == "hedging" || advice.code == "keep_warm";
    const double ceiling = of_the_slow_calls ? ceiling_ms(name, saved_ms) : 0;
    offer(std::move(advice), each_stage([&](const Stage& call) {
            if (call.name != name) return 0.0;
            return of_the_slow_calls ? std::max(call.handoff_ms.value_or(call.ms) - ceiling, 0.0)
                                     : saved_ms;
          }));
  }

  void on_generation(const Explanation& stage) {
    const Explanation* speech = neighbour(stage, true, {Operation::speech});
    const double generation_ms = stage.mean.ms(Part::generation);
    const double after_ms = stage.generation_ms.value_or(0);
    // The first token takes no part of the generation.
    const double tokens =
        generation_ms > 0
            ? 1 + ((stage.output_tokens - 1) * generation_ms / (generation_ms + after_ms))
            : stage.output_tokens;
    if (speech == nullptr) {
      on_long_output(stage, tokens);
      return;
    }
    const bool waits_for_all = after_ms < 0.05 * stage.mean.wait_ms;
    const double kept = waits_for_all ? usual_sentence : brief_sentence;
    if (tokens < 1.5 * kept) return;
    const std::string& name = stage.conditions.target;
    const auto streaming = std::ranges::find(stage.advice, "streaming", &Advice::code);
    const double held_ms =
        streaming == stage.advice.end() ? generation_ms : streaming->saved_ms.value_or(0);
    const double cut = (tokens - kept) / (tokens - 1);
    // A task ends with its speech, so it gains no more than the time that the two can share.
    const double sooner_ms =
        std::min(held_ms * cut, is_pipeline() ? HUGE_VAL : speech->mean.wait_ms);
    const double less_text_ms = is_pipeline() ? speech->mean.ms(Part::prefill) * cut : 0;
    offer(waits_for_all ? speak_sooner(stage, tokens) : open_briefly(stage, tokens),
          each_stage([&](const Stage& call) {
            if (call.name == name) return sooner_ms;
            return call.name == speech->conditions.target ? less_text_ms : 0;
          }));
  }

  [[nodiscard]] Advice speak_sooner(const Explanation& stage, double tokens) const {
    return {
        .code = "overlap",
        .title = "Begin to speak at the first sentence",
        .evidence = fmt::format("Speech waits for the whole answer, of {:.0f} tokens.", tokens),
        .apply = fmt::format("Stream the answer, and hand each sentence to speech as it ends{}.",
                             of_an_application() ? "" : R"( (speak = "sentence"))"),
        .when = fmt::format("if the first sentence is {} tokens", usual_sentence),
        .stage = stage.conditions.target};
  }

  static Advice open_briefly(const Explanation& stage, double tokens) {
    return {.code = "shorter_first_sentence",
            .title = fmt::format("Open with a sentence of {} tokens", brief_sentence),
            .evidence = fmt::format("Speech waits {} for a first sentence of about {:.0f} tokens.",
                                    format_ms(stage.mean.ms(Part::generation)), tokens),
            .apply = "Ask in the system prompt for a first sentence of five or six words.",
            .stage = stage.conditions.target};
  }

  void on_long_output(const Explanation& stage, double tokens) {
    constexpr double short_already = 32;
    if (tokens < short_already) return;
    const std::string& name = stage.conditions.target;
    const double generation_ms = stage.mean.ms(Part::generation);
    offer({.code = "output_limit",
           .title = "Halve the output",
           .evidence = fmt::format("What follows waits {} for all {:.0f} tokens.",
                                   format_ms(generation_ms), tokens),
           .apply = "Ask for a briefer reply.",
           .stage = name},
          each_stage([&](const Stage& call) {
            return call.name == name
                       ? (call.ms - call.ttfo_ms.value_or(call.ttft_ms.value_or(call.ms))) / 2
                       : 0;
          }));
  }

  void on_end_of_turn(const Explanation& stage) {
    constexpr double brief_ms = 200;
    const std::string& name = stage.conditions.target;
    if (name != end_of_turn_stage && !conditions_.turn_silence_ms) return;
    const double waited_ms = stage.mean.ms(Part::other);
    const double silence_ms = std::min(conditions_.turn_silence_ms.value_or(waited_ms), waited_ms);
    offer({.code = "end_of_turn",
           .title = fmt::format("End the turn after {} of silence", format_ms(brief_ms)),
           .evidence =
               fmt::format("The server takes {} to find that the caller has finished.",
                           format_ms(name == end_of_turn_stage ? stage.mean.wait_ms : silence_ms)),
           .apply = "Set silence_duration_ms, and check with --turn-detection server "
                    "--turn-silence 200ms. It will cut in "
                    "on more callers who only pause.",
           .when = conditions_.turn_silence_ms ? "" : "if all that time is a wait for silence",
           .stage = stage.conditions.target},
          each_stage([&](const Stage& call) {
            return call.name == name ? std::max(silence_ms - brief_ms, 0.0) : 0;
          }));
  }

  // Times cannot show whether one needs the other, so the advice has a condition.
  void on_lookups() {
    constexpr std::size_t most_pairs = 5;
    using Names = std::pair<std::string, std::string>;
    std::map<Names, double> shared_ms;
    for (const Turn& turn : turns_) {
      for_each_two_lookups(turn, of_an_application(), [&](std::size_t first, std::size_t second) {
        const Stage& a = turn.stages[first];
        const Stage& b = turn.stages[second];
        shared_ms[{a.name, b.name}] += std::min(a.ms, b.ms);
      });
    }
    std::vector<std::pair<Names, double>> pairs(shared_ms.begin(), shared_ms.end());
    std::ranges::sort(pairs, std::ranges::greater{}, [](const auto& pair) { return pair.second; });
    pairs.resize(std::min(pairs.size(), most_pairs));
    for (const auto& pair : pairs) {
      const Names& names = pair.first;
      offer(side_by_side(names.first, names.second), [&](const Turn& turn) {
        std::vector<StageChange> changes(turn.stages.size());
        for_each_two_lookups(turn, of_an_application(), [&](std::size_t first, std::size_t second) {
          changes[second].joins_previous =
              turn.stages[first].name == names.first && turn.stages[second].name == names.second;
        });
        return changes;
      });
    }
  }

  [[nodiscard]] Advice side_by_side(const std::string& first, const std::string& second) const {
    const bool same = first == second;
    Advice advice{
        .code = "overlap",
        .title = same ? "Make its calls side by side" : "Run it beside " + first,
        .evidence = same ? "Each begins only when the last has ended."
                         : fmt::format("It begins only when {} has ended.", first),
        .apply = same ? "Start them together, and wait for them all."
                      : "Start them together, and wait for both.",
        .when = same ? "if none needs another's result" : "if it does not need that result",
        .stage = second};
    if (!of_an_application()) {
      advice.apply = fmt::format(R"(Put them in one list of the pipeline's stages: ["{}", "{}"].)",
                                 first, second);
    }
    return advice;
  }

  const Explanation& found_;
  const Conditions& conditions_;
  std::span<const Turn> turns_;
  std::span<const Explanation> calls_;
  std::vector<Advice> advice_;
};

}  // namespace

std::string_view detecting_stage(const Explanation& found) {
  const Conditions& conditions = found.conditions;
  if (conditions.operation() != Operation::realtime ||
      conditions.turn_detection == llm::realtime::manual_detection)
    return "";
  const bool reported = std::ranges::count(found.stages->shares.stages, end_of_turn_stage,
                                           &results::StageShare::name) > 0;
  return reported ? end_of_turn_stage : llm::response_stage;
}

std::vector<Advice> advise_on_stages(const Explanation& found, std::span<const Turn> turns,
                                     std::span<const Explanation> calls) {
  return StageAdviser(found, turns, calls).all();
}

}  // namespace tokenpace::explain
