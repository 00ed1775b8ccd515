#include "commands/explain/study.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/lists.h"
#include "commands/explain/explanation.h"
#include "commands/explain/other_sizes.h"
#include "commands/explain/stage_waits.h"
#include "loadgen/runner/pipeline_state.h"
#include "model/sizes.h"

namespace tokenpace::explain {
namespace {

constexpr std::int64_t short_prompt = 48, short_reply = 4;
constexpr std::array<std::int64_t, 3> load_steps{2, 8, 32};

// What the first phase showed. The defaults are for an estimate, before there is one.
struct Pilot {
  std::int64_t length = 0, longest = 0;
  double size = 0;  // of the input, as in input_size.h
  double first_ms = 0.1, output_ms = 0.1, whole_ms = 0.1;
  bool hides_reasoning = false;
  bool whole_replies = false;  // unstreamed, or held back by something on the way
};

loadgen::Lengths up_to(std::int64_t top) {
  return {loadgen::Lengths::Shape::uniform, static_cast<double>(top + short_prompt) / 2,
          static_cast<double>(top - short_prompt) / 2};
}

class Design {
 public:
  Design(const WaitStudy& study, const Pilot& pilot)
      : study_(study), user_(study.user), pilot_(pilot) {}

  [[nodiscard]] loadgen::BenchmarkSpec alone() const {
    loadgen::BenchmarkSpec phase = one_at_a_time(user_, Purpose::unloaded, 10);
    phase.conditions.max_duration_ms = share_ms(0.1);
    return phase;
  }

  [[nodiscard]] std::vector<loadgen::BenchmarkSpec> other_lengths() const {
    if (generates()) {
      const std::int64_t top = std::max(pilot_.longest, 5 * short_prompt);
      return {synthetic(Purpose::lengths, loadgen::Lengths::exactly(short_prompt),
                        fitting(0.1, pilot_.first_ms, 60)),
              synthetic(Purpose::lengths, up_to(top), fitting(0.08, pilot_.first_ms, 40))};
    }
    return map_to_vector(
        at_other_sizes(user_, pilot_.size), [&](const loadgen::BenchmarkSpec& phase) {
          return one_at_a_time(phase, Purpose::lengths, fitting(0.09, pilot_.whole_ms, 50));
        });
  }

  // Interleaved, unless that would push the user's own prefix out of the cache.
  [[nodiscard]] std::vector<loadgen::BenchmarkSpec> lengths() const {
    const bool focus = steps_up() || !runs_users_own();
    const double usual_ms = pilot_.whole_replies ? pilot_.whole_ms : pilot_.output_ms;
    const std::int64_t usual_count =
        focus && user_.conditions.max_requests
            ? *user_.conditions.max_requests
            : fitting((focus ? 0.22 : 0.15) * (has_stages() ? 1.5 : 1), usual_ms, 100);
    const auto like_usual = [&](const loadgen::BenchmarkSpec& of, Purpose purpose) {
      loadgen::BenchmarkSpec phase = one_at_a_time(of, purpose, usual_count);
      return pilot_.whole_replies ? phase : brief(std::move(phase));
    };
    std::vector phases = other_lengths();
    phases.push_back(like_usual(user_, Purpose::usual));
    if (study_.direct) phases.push_back(like_usual(*study_.direct, Purpose::direct));
    return phases;
  }

  [[nodiscard]] std::optional<loadgen::BenchmarkSpec> longer() const {
    constexpr std::int64_t longest = 16'000;
    if (!generates() || 4 * pilot_.length > longest) return std::nullopt;
    return synthetic(Purpose::lengths,
                     loadgen::Lengths::exactly(std::max<std::int64_t>(4 * pilot_.length, 1'000)),
                     fitting(0.15, 2 * pilot_.first_ms, 40));
  }

  // Where the wait grows in steps, lengths between the others show where each step is.
  [[nodiscard]] std::optional<loadgen::BenchmarkSpec> between() const {
    const std::optional<loadgen::BenchmarkSpec> top = longer();
    if (!top) return std::nullopt;
    return synthetic(Purpose::lengths, up_to(top->workload.input.longest()),
                     std::max<std::int64_t>(fitting(0.15, 2 * pilot_.first_ms, 40), 12));
  }

  [[nodiscard]] std::vector<loadgen::BenchmarkSpec> side_phases() const {
    std::vector<loadgen::BenchmarkSpec> phases;
    if (has_stages()) return phases;
    if (generates() && user_.conditions.cache_mode != "warm" && pilot_.length >= 2 * short_prompt) {
      Conditions& warm = phases
                             .emplace_back(synthetic(Purpose::warm_prefix,
                                                     loadgen::Lengths::exactly(pilot_.length),
                                                     fitting(0.06, pilot_.first_ms, 30)))
                             .conditions;
      warm.cache_mode = "warm";
      warm.cache_share = 0.9;
    }
    phases.push_back(
        generates() ? synthetic(Purpose::new_connection, loadgen::Lengths::exactly(short_prompt), 3)
                    : one_at_a_time(user_, Purpose::new_connection, 3));
    phases.back().conditions.connections = "cold";
    return phases;
  }

  // The first round meets an emptier server, so it is a warm-up.
  [[nodiscard]] loadgen::BenchmarkSpec step(std::int64_t users) const {
    loadgen::BenchmarkSpec phase = one_at_a_time(
        user_, Purpose::step, slow() ? 2 * users : std::max<std::int64_t>(2 * users, 8));
    phase.conditions.concurrency = users;
    phase.conditions.warmup = slow() ? 0 : users;
    return phase;
  }

  [[nodiscard]] loadgen::BenchmarkSpec users_own() const {
    loadgen::BenchmarkSpec phase = user_;
    Conditions& conditions = phase.conditions;
    conditions.purpose = conditions.idle_ms ? Purpose::after_idle : Purpose::loaded;
    conditions.max_duration_ms.reset();
    if (conditions.idle_ms) {
      conditions.max_requests = conditions.max_requests.value_or(
          std::max<std::int64_t>(fitting(0.3, *conditions.idle_ms + pilot_.whole_ms, 20) - 1, 3));
      return phase;
    }
    const std::int64_t users = conditions.virtual_users();
    conditions.warmup = std::max<std::int64_t>(
        conditions.warmup,
        conditions.rate ? std::llround(*conditions.rate * pilot_.whole_ms / 1e3) : users);
    if (conditions.max_requests) return phase;
    if (slow() && !conditions.rate) {
      // A stage is blamed for the tail only where that has a few turns.
      constexpr std::int64_t enough_for_a_tail = 20 * fewest_for_a_tail;
      conditions.max_requests =
          std::max(2 * users, has_stages() ? std::min(enough_for_a_tail, 6 * users) : 6);
    } else {
      constexpr double fewest_arrivals = 8;
      conditions.max_duration_ms =
          std::max({share_ms(0.35), 3 * pilot_.whole_ms,
                    conditions.rate ? 1e3 * fewest_arrivals / *conditions.rate : 0});
      if (!conditions.rate) conditions.max_requests = std::max<std::int64_t>(200, 10 * users);
    }
    return phase;
  }

  [[nodiscard]] bool runs_users_own() const {
    return user_.conditions.idle_ms || user_.conditions.rate ||
           user_.conditions.virtual_users() > 1;
  }
  [[nodiscard]] bool steps_up() const { return !study_.load_given && !user_.conditions.idle_ms; }

 private:
  [[nodiscard]] bool generates() const { return user_.conditions.generates(); }
  [[nodiscard]] bool has_stages() const {
    const Operation operation = user_.conditions.operation();
    return operation == Operation::pipeline || operation == Operation::realtime;
  }
  [[nodiscard]] double share_ms(double share) const { return share * to_ms(study_.time); }
  [[nodiscard]] bool slow() const { return pilot_.whole_ms > share_ms(0.15); }

  // The caps are for the usual time, and lower where each request is paid for.
  [[nodiscard]] std::int64_t fitting(double share, double each_ms, double most) const {
    constexpr double fewest = 4;
    const double cap =
        most * to_ms(study_.time) / to_ms(WaitStudy{}.time) / (user_.conditions.hosted ? 3 : 1);
    return std::llround(std::max(std::min(share_ms(share) / each_ms, cap), fewest));
  }

  static loadgen::BenchmarkSpec one_at_a_time(loadgen::BenchmarkSpec phase, Purpose purpose,
                                              std::int64_t requests) {
    Conditions& conditions = phase.conditions;
    conditions.purpose = purpose;
    conditions.concurrency = conditions.threads = 1;
    conditions.rate = conditions.idle_ms = conditions.max_duration_ms = std::nullopt;
    conditions.arrivals.reset();
    conditions.ramp_ms = 0;
    conditions.warmup = 0;
    conditions.max_requests = requests;
    phase.one_of_many = true;
    return phase;
  }

  // The wait for a first output does not depend on how much follows.
  static loadgen::BenchmarkSpec brief(loadgen::BenchmarkSpec phase) {
    phase.workload.output = loadgen::Lengths::exactly(short_reply);
    phase.workload.output_chosen = true;
    phase.conditions.output_tokens = short_reply;
    phase.conditions.output_lengths.reset();
    return phase;
  }

  [[nodiscard]] loadgen::BenchmarkSpec synthetic(Purpose purpose, const loadgen::Lengths& input,
                                                 std::int64_t requests) const {
    loadgen::BenchmarkSpec phase = one_at_a_time(user_, purpose, requests);
    Conditions& conditions = phase.conditions;
    phase.workload = {.input = input};
    conditions.prompts = conditions.prompt_column = conditions.input_lengths = std::nullopt;
    conditions.prompt_count.reset();
    conditions.cache_share = conditions.think_time_ms = std::nullopt;
    conditions.input_tokens = input.median();
    if (input.varies())
      conditions.input_lengths =
          std::to_string(short_prompt) + ".." + std::to_string(input.longest());
    conditions.cache_mode = "cold";
    conditions.connections = "warm";
    conditions.stream = true;
    // Reasoning that is streamed gives a first token like any other.
    if (!pilot_.hides_reasoning) phase.reasoning_allowance = 0;
    return brief(std::move(phase));
  }

  const WaitStudy& study_;
  const loadgen::BenchmarkSpec& user_;
  Pilot pilot_;
};

Pilot expected_of(const loadgen::BenchmarkSpec& user) {
  const loadgen::Workload& workload = user.workload;
  const auto& file = workload.prompts;
  const std::int64_t length =
      file ? std::llround(file->input_bytes / bytes_per_token / static_cast<double>(file->turns))
           : workload.input.median();
  return {.length = length,
          .longest = file ? length : std::min(workload.input.longest(), 4 * length),
          .size = static_cast<double>(length * (user.conditions.operation() == Operation::speech
                                                    ? bytes_per_token
                                                    : user.conditions.batch_size.value_or(1))),
          .whole_replies = !user.conditions.stream || !user.conditions.generates()};
}

Pilot pilot_of(const loadgen::BenchmarkSpec& user, const results::ResultSummary& alone,
               const Phase& phase) {
  Pilot pilot = expected_of(user);
  if (user.workload.prompts && alone.input_tokens.n > 0) {
    pilot.length = std::llround(alone.input_tokens.mean);
    pilot.longest = std::llround(alone.input_tokens.max);
  }
  // The quickest, since one stall among so few would shrink every later phase.
  pilot.first_ms = std::max(alone.ttft_ms.min, 0.1);
  pilot.output_ms = std::max(alone.ttfo_ms.n > 0 ? alone.ttfo_ms.min : 0, pilot.first_ms);
  pilot.whole_ms = std::max(alone.total_ms.min, 0.1);
  // A realtime turn also takes the time to say its input.
  if (user.conditions.operation() == Operation::realtime)
    pilot.whole_ms = 1e3 * alone.duration_s.value_or(0) / static_cast<double>(alone.requests);
  pilot.size = phase.waits.front().input_size;
  pilot.whole_replies = pilot.whole_replies || std::ranges::any_of(phase.waits, &Wait::whole);
  pilot.hides_reasoning =
      std::ranges::any_of(phase.waits, [](const Wait& wait) { return wait.hidden_tokens > 0; });
  return pilot;
}

bool prefill_is_vague(const std::vector<Phase>& phases, const Pilot& pilot) {
  const WaitModel model(phases, true);
  if (!model.curve() || phases.front().waits.front().prefill_ms) return false;
  const auto length = static_cast<double>(pilot.length);
  const double error_ms = model.curve()->slope_error * length;
  const double prefill_ms = model.curve()->growth_ms(length);
  // A wait that has not grown at all may lie within an engine's first chunk.
  if (prefill_ms < 0.02 * pilot.first_ms) return true;
  // Where prefill is most of the wait, a longer prompt costs much time and adds little.
  return error_ms > 0.025 * prefill_ms && error_ms > 0.002 * pilot.output_ms &&
         prefill_ms < 0.7 * pilot.first_ms;
}

// Attention bends the curve, but never so far that the straight part is next to nothing.
bool may_grow_in_steps(const std::vector<Phase>& phases) {
  const WaitModel model(phases, true);
  if (phases.front().waits.front().prefill_ms) return false;
  const auto& curve = model.curve();
  if (!curve) return model.chunk_in_doubt();
  return curve->chunk > 0 || curve->ms_per_token_squared * curve->longest > 5 * curve->ms_per_token;
}

std::size_t stage_count(const WaitStudy& study) {
  const auto& pipeline = study.user.target_state->pipeline;
  return pipeline ? pipeline->stages.size() : 0;
}

const std::string& stage_name(const WaitStudy& study, std::size_t place) {
  return study.user.target_state->pipeline->layout.stages.at(place).name;
}

WaitStudy study_of_stage(const WaitStudy& study, std::size_t place) {
  WaitStudy alone{.user = loadgen::stage_spec(study.user, place), .time = study.time / 3};
  alone.user.conditions.target = stage_name(study, place);
  return alone;
}

// Did it take a tenth of the wait, with load or without?
bool is_large(const std::string& stage, const std::vector<Phase>& phases) {
  return std::ranges::any_of(phases, [&](const Phase& phase) {
    return phase.shares &&
           std::ranges::any_of(phase.shares->stages, [&](const results::StageShare& share) {
             return share.name == stage && share.mean_ms > phase.shares->mean_ms / 10;
           });
  });
}

// Sends other lengths to each large stage of a pipeline alone.
void study_stages(const WaitStudy& study, const auto& so_far, const auto& run) {
  const std::vector<Phase> turns = so_far();
  for (std::size_t place = 0; place < stage_count(study); ++place) {
    const std::string& name = stage_name(study, place);
    const auto calls = [&] { return stage_phases(std::array{name}, turns, so_far())[name]; };
    const std::vector<Phase> in_turns = calls();
    if (!is_large(name, turns) || in_turns.empty() || in_turns.front().waits.empty()) continue;
    const Wait& call = in_turns.front().waits.front();
    const WaitStudy alone = study_of_stage(study, place);
    Pilot pilot = expected_of(alone.user);
    pilot.size = call.input_size;
    pilot.output_ms = pilot.first_ms = std::max(call.ttft_ms, 0.1);
    pilot.whole_ms = std::max(call.total_ms, 0.1);
    pilot.hides_reasoning = call.hidden_tokens > 0;
    const Design design(alone, pilot);
    run(design.other_lengths());
    if (auto longer = design.longer(); longer && prefill_is_vague(calls(), pilot))
      run(std::vector{std::move(*longer)});
  }
}

}  // namespace

std::vector<loadgen::BenchmarkSpec> most_of(const WaitStudy& study) {
  const Design design(study, expected_of(study.user));
  std::vector phases{design.alone()};
  append_all(phases, design.lengths());
  if (auto longer = design.longer()) phases.push_back(std::move(*longer));
  if (auto between = design.between()) phases.push_back(std::move(*between));
  append_all(phases, design.side_phases());
  if (design.runs_users_own()) phases.push_back(design.users_own());
  for (const std::int64_t users : load_steps) {
    if (design.steps_up()) phases.push_back(design.step(users));
  }
  for (std::size_t place = 0; place < stage_count(study); ++place) {
    const WaitStudy alone = study_of_stage(study, place);
    const Design own(alone, expected_of(alone.user));
    append_all(phases, own.other_lengths());
    if (auto longer = own.longer()) phases.push_back(std::move(*longer));
  }
  return phases;
}

bool would_repeat_prompts(const WaitStudy& study) {
  const auto& file = study.user.workload.prompts;
  double needed = 0;
  for (const loadgen::BenchmarkSpec& phase :
       file ? most_of(study) : std::vector<loadgen::BenchmarkSpec>{}) {
    const Conditions& limits = phase.conditions;
    const double by_rate = limits.rate.value_or(0) * limits.max_duration_ms.value_or(0) / 1e3;
    if (phase.workload.prompts)
      needed += by_rate + static_cast<double>(limits.max_requests.value_or(0) + limits.warmup);
  }
  return file && needed > static_cast<double>(file->count);
}

void run_study(const WaitStudy& study, LiveRun& live, const WaitLog& log) {
  const auto so_far = [&] { return log.phases(live.summary().infos()); };
  const Instant deadline = now() + study.time;
  bool stopped = false;
  const auto run =
      [&](std::vector<loadgen::BenchmarkSpec> phases) -> std::optional<results::ResultSummary> {
    if (stopped || phases.empty()) return std::nullopt;
    const std::span results = live.measure(std::move(phases));
    stopped = std::ranges::any_of(results, [](const results::ResultSummary& result) {
      const StopReason ending = result.info.ending;
      return ending == StopReason::interrupted || ending == StopReason::max_cost ||
             ending == StopReason::quota;
    });
    return results.front();
  };

  const auto alone = run({Design(study, {}).alone()});
  if (!alone || so_far().front().waits.empty()) return;
  const Pilot pilot = pilot_of(study.user, *alone, so_far().front());
  const Design design(study, pilot);

  std::vector<loadgen::BenchmarkSpec> lengths = design.lengths();
  if (study.user.conditions.generates() && study.user.conditions.cache_mode != "cold") {
    run({lengths.begin(), lengths.begin() + 2});
    lengths.erase(lengths.begin(), lengths.begin() + 2);
  }
  run(std::move(lengths));
  if (auto longer = design.longer(); longer && prefill_is_vague(so_far(), pilot))
    run({std::move(*longer)});
  if (auto between = design.between(); between && may_grow_in_steps(so_far()))
    run({std::move(*between)});
  for (loadgen::BenchmarkSpec& phase : design.side_phases()) run({std::move(phase)});
  if (design.runs_users_own()) run({design.users_own()});

  for (const std::int64_t users : load_steps) {
    if (!design.steps_up()) break;
    const auto step = run({design.step(users)});
    const auto found = explain_wait(so_far(), 95);
    if (!step || !found || found->steps.empty() || found->steps.back().strained) break;
    if (now() + from_ms(3 * step->total_ms.mean) > deadline + (study.time / 5)) break;
  }
  study_stages(study, so_far, run);
}

}  // namespace tokenpace::explain
