#include "loadgen/runner/spend.h"

#include <algorithm>
#include <cmath>

#include "loadgen/runner/priming.h"
#include "loadgen/runner/requests.h"
#include "loadgen/runner/stopping.h"
#include "loadgen/runner/turn_size.h"
#include "model/sizes.h"

namespace tokenpace::loadgen {
namespace {

constexpr double template_tokens = 12;

// A mean task.
struct TaskSize {
  double requests = 1;
  double input = 0, output = 0;  // over all its requests
};

double real(std::int64_t count) { return static_cast<double>(count); }

// As calibration has found it so far, less the text that a synthetic prompt always has.
std::int64_t overhead_tokens(const TargetState& target_state) {
  const std::int64_t usual = PromptSizer().tokens_for(0);
  std::int64_t most = 0;
  for (const auto& [kind, sizer] : target_state.sizers)
    most = std::max(most, sizer.tokens_for(0) - usual);
  return most;
}

TaskSize task_size(const BenchmarkSpec& spec) {
  const Workload& workload = spec.workload;
  const Conditions& conditions = spec.conditions;
  double first = workload.input.mean();
  double reply = workload.output.mean();
  double cap = reply + real(spec.allowance());
  if (const TraceTotals* trace = workload.replayed()) {
    if (!conditions.input_tokens) first = real(trace->input_tokens) / real(trace->count);
    if (!workload.output_chosen) cap += (real(trace->output_tokens) / real(trace->count)) - reply;
  }
  // A synthetic prompt shrinks to make room for what every request carries; the user's own do not.
  const double carried = std::max(
      {template_tokens, real(extra_body_bytes(spec.target_state->target)) / bytes_per_token,
       real(overhead_tokens(*spec.target_state))});
  first = std::max(first, carried);
  if (const auto& tasks = workload.tasks) {
    const double calls = real(tasks->totals().count) / real(std::ssize(tasks->rows()));
    return {.requests = calls, .input = first * calls, .output = cap * calls};
  }
  if (const auto& file = workload.prompts) {
    const double count = real(file->count);
    if (!workload.output_chosen) {
      cap = (real(file->cap_sum) + (cap * real(file->count - file->with_cap))) / count;
      reply = std::min(reply, cap);
    }
    const double turns = real(file->turns) / count;
    first = carried + (file->input_bytes / bytes_per_token / real(file->turns));
    if (file->conversations && !conditions.steps) {
      const double history = file->earlier_replies * (reply + template_tokens) / count;
      const double kept = std::min(turns, real(conditions.turns.value_or(INT64_MAX)));
      return {.requests = kept, .input = (first + (history / turns)) * kept, .output = cap * kept};
    }
  }
  const double steps = real(conditions.steps.value_or(conditions.turns.value_or(1)));
  const double growth = reply + real(conditions.step_tokens.value_or(0)) + template_tokens;
  return {.requests = steps,
          .input = (steps * first) + (growth * steps * (steps - 1) / 2),
          .output = steps * cap};
}

std::optional<double> most_requests(const Conditions& conditions, const TaskSize& task) {
  double most = HUGE_VAL;
  if (conditions.max_requests) most = real(*conditions.max_requests);
  if (conditions.max_tasks) most = std::min(most, real(*conditions.max_tasks) * task.requests);
  if (const auto& ms = conditions.max_duration_ms) {
    if (conditions.rate)
      most = std::min(most, std::ceil(*conditions.rate * *ms / 1e3) * task.requests);
    if (conditions.rpm) most = std::min(most, std::ceil(real(*conditions.rpm) * *ms / 6e4));
    if (conditions.idle_ms)
      most = std::min(most, (1 + std::floor(*ms / *conditions.idle_ms)) * task.requests);
  }
  return std::isinf(most) ? std::nullopt : std::optional(most + real(conditions.warmup));
}

// From the first few, since each kind is billed by a measure of its own.
void add_plain_calls(results::Estimate& estimate, const BenchmarkSpec& spec, double requests,
                     double probes) {
  const Workload& workload = spec.workload;
  std::int64_t samples = workload.prompts || workload.input.varies() ? 32 : 1;
  if (workload.clips) samples = std::ssize(*workload.clips);
  const double weight = (requests + probes) / real(samples);
  const std::optional<Price>& price = spec.target_state->target.price;
  estimate.requests += requests;
  RequestMaker maker(spec, 0);
  for (std::int64_t i = 0; i < samples; ++i) {
    const Task task = maker.next_task().value_or(Task{});
    const double share = weight / real(task.steps);
    for (std::int64_t step = 0; step < task.steps; ++step) {
      const Tokens each = step == 0 ? task.request.likely : task.follow({}).likely;
      estimate.input_tokens += share * real(each.input);
      estimate.output_tokens += share * real(each.output);
      if (price && covers(*price, each))
        estimate.cost_usd = estimate.cost_usd.value_or(0) + (share * plain_cost(*price, each));
    }
  }
}

// Calibration takes about a turn.
void add_turns(results::Estimate& estimate, const BenchmarkSpec& spec, double turns) {
  const Tokens each = turn_tokens(spec, usual_turn(spec), Guess::likely);
  estimate.requests += turns;
  estimate.input_tokens += (turns + 1) * real(each.input);
  estimate.output_tokens += (turns + 1) * real(each.output);
  if (spec.target_state->target.price)
    estimate.cost_usd = estimate.cost_usd.value_or(0) + ((turns + 1) * each.usd);
}

void add(results::Estimate& estimate, const BenchmarkSpec& spec, double requests, double probes) {
  if (spec.target_state->pipeline) {
    add_turns(estimate, spec, requests);
    return;
  }
  if (!spec.conditions.generates()) {
    add_plain_calls(estimate, spec, requests, probes);
    return;
  }
  const TaskSize task = task_size(spec);
  const double input =
      (task.input / task.requests) + real(image_tokens(spec.conditions, *spec.target_state).likely);
  const double output = task.output / task.requests;
  estimate.requests += requests;
  estimate.input_tokens += (requests + probes) * input;
  estimate.output_tokens += (requests * output) + probes;
  const std::optional<Price>& price = spec.target_state->target.price;
  if (!price) return;
  const Rates& rates = price->for_input(std::llround(input));
  const double usd = (((requests + probes) * input * rates.input) +
                      (((requests * output) + probes) * rates.output)) /
                         1e6 +
                     ((requests + probes) * price->per_request.value_or(0));
  estimate.cost_usd = estimate.cost_usd.value_or(0) + usd;
}

results::Estimate estimate_for(const TargetState& target_state,
                               std::span<const BenchmarkSpec> specs, bool searching) {
  constexpr double sizing_requests = 2;
  const results::Estimate blank{.target = target_state.target.name,
                                .hosted = target_state.target.hosted};
  results::Estimate estimate = blank;
  for (const BenchmarkSpec& spec : specs) {
    if (spec.target_state != &target_state) continue;
    Conditions conditions = spec.conditions;
    choose_stop_rule(conditions, conditions.budget ? std::optional(parse_budget(*conditions.budget))
                                                   : std::nullopt);
    const auto requests = most_requests(conditions, task_size(spec));
    if (!requests || searching) {
      estimate = blank;
      estimate.bounded = estimate.exact_count = false;
      add(estimate, spec, 1'000, 0);
      break;
    }
    estimate.exact_count = estimate.exact_count && conditions.stop == StopRule::fixed &&
                           !conditions.purpose && !conditions.stop_on_fail &&
                           (conditions.rate || !conditions.max_duration_ms);
    add(estimate, spec, *requests, sizing_requests + priming_requests(spec));
  }
  return estimate;
}

}  // namespace

std::vector<results::Estimate> estimate_spend(std::span<const BenchmarkSpec> specs,
                                              bool searching) {
  std::vector<const TargetState*> seen;
  std::vector<results::Estimate> estimates;
  for (const BenchmarkSpec& spec : specs) {
    if (std::ranges::count(seen, spec.target_state) > 0) continue;
    seen.push_back(spec.target_state);
    estimates.push_back(estimate_for(*spec.target_state, specs, searching));
  }
  return estimates;
}

bool needs_consent(std::span<const results::Estimate> estimates) {
  double usd = 0;
  double tokens = 0;
  for (const results::Estimate& estimate : estimates) {
    if (!estimate.hosted) continue;
    if (!estimate.bounded) return true;
    usd += estimate.cost_usd.value_or(0);
    tokens += estimate.input_tokens + estimate.output_tokens;
  }
  return usd > 1 || tokens > 1e6;
}

}  // namespace tokenpace::loadgen
