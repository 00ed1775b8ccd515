#include "commands/common/bench_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "audio/file.h"
#include "base/units.h"
#include "commands/common/call_kinds.h"
#include "commands/common/pipelines.h"
#include "commands/common/replay.h"
#include "loadgen/runner/workload_notes.h"
#include "model/budget.h"
#include "net/socket.h"

namespace tokenpace::inline commands {
namespace {

void check_sweep_size(const BenchOptions& options) {
  auto points = static_cast<double>(options.targets.size());
  for (const std::size_t size : options.list_sizes())
    points *= static_cast<double>(std::max<std::size_t>(size, 1));
  if (points <= most_sweep_points) return;
  throw Error(
      fmt::format("the targets and lists make over {} results, which is the limit for one command.",
                  most_sweep_points),
      "Sweep over fewer values, or split the sweep into several commands.");
}

void add_prompts(loadgen::BenchmarkSpec& base, const BenchOptions& options) {
  base.workload.prompts = std::make_shared<loadgen::PromptFile>(
      loadgen::survey_prompts(*options.prompts, base.conditions.prompt_column));
  const loadgen::PromptFile& file = *base.workload.prompts;
  base.conditions.prompts = printable(*options.prompts);
  base.conditions.prompt_count = file.count;
  if (file.with_cap == file.count) base.conditions.output_tokens.reset();
  base.conditions.default_cap = file.with_cap < file.count && options.output_tokens.empty();
  if (!base.conditions.prompt_column) loadgen::refuse_unsent_content(file);
  if (options.max_cost && file.first_media) {
    throw Error(*file.first_media + ": nothing bounds what this prompt's image or file will cost.",
                "Leave out --max-cost, and limit the run with --requests.");
  }
}

// A turn is a whole task, although it is one record.
void add_tasks(loadgen::BenchmarkSpec& base, bool all_turns) {
  Conditions& conditions = base.conditions;
  if (base.workload.tasks && conditions.has_tasks()) return;
  const bool recorded =
      base.workload.prompts && base.workload.prompts->conversations && !conditions.steps;
  if (conditions.steps) conditions.tool_time_ms = conditions.tool_time_ms.value_or(0);
  if (conditions.turns || recorded) conditions.think_time_ms = conditions.think_time_ms.value_or(0);
  if (conditions.has_tasks() && !recorded)
    conditions.step_tokens = conditions.step_tokens.value_or(conditions.steps ? 200 : 50);
  if (conditions.steps || conditions.turns || recorded) return;

  const bool by_budget = conditions.budget && parse_budget(*conditions.budget).limits_tasks();
  const char* stray = by_budget && !all_turns ? "the budget's task clause" : nullptr;
  if (conditions.max_tasks) stray = "--tasks";
  if (conditions.think_time_ms) stray = "--think-time";
  if (stray == nullptr) return;
  throw Error(
      fmt::format("{} has no meaning for independent requests.", stray),
      "Add --steps, --turns, a file of conversations or a trace of tasks, or leave it out.");
}

loadgen::BenchmarkSpec base_of(const BenchOptions& options,
                               const std::vector<OpenTarget>& targets) {
  loadgen::BenchmarkSpec base{.conditions = options.conditions,
                              .timeout = options.timeout,
                              .reasoning_allowance = options.reasoning_allowance};
  Conditions& conditions = base.conditions;
  if (conditions.budget) {
    const auto preset = parse_budget(checked_label("--budget", *conditions.budget)).output_tokens;
    conditions.output_tokens = preset ? preset : conditions.output_tokens;
  }
  base.workload.output = loadgen::Lengths::exactly(conditions.output_tokens.value_or(0));
  conditions.stream = !options.no_stream;
  conditions.tool_messages = conditions.steps && !options.no_tools;
  conditions.ramp_ms = to_ms(options.ramp);
  if (options.duration) conditions.max_duration_ms = to_ms(*options.duration);
  if (options.capacity) conditions.capacity_role = CapacityRole::search;
  if (!options.rate.empty()) conditions.arrivals = conditions.arrivals.value_or("poisson");
  if (!options.rate.empty() || options.trace) conditions.concurrency.reset();
  conditions.scheduled = conditions.scheduled && conditions.budget && conditions.concurrency &&
                         options.concurrency.empty() && options.idle.empty() && !options.capacity;
  // Targets that are compared meet the same arrivals and lengths.
  if (!conditions.seed && options.targets.size() > 1)
    conditions.seed = static_cast<std::int64_t>(fresh_seed() >> 33U);
  if (options.trace) add_trace(base, options);
  if (options.prompts) add_prompts(base, options);
  if (options.audio) {
    base.workload.clips = std::make_shared<loadgen::Clips>(audio::read_clips(*options.audio));
    conditions.audio = printable(*options.audio);
  }
  if (options.trace || options.prompts) {
    conditions.cache_mode = "natural";
    conditions.input_tokens.reset();
  }
  add_tasks(base, std::ranges::all_of(targets, [](const OpenTarget& each) {
              return each.target_state->pipeline ||
                     operation_of(each.target_state->target.api) == Operation::realtime;
            }));
  return base;
}

template <class T, class Set>
void sweep(std::vector<loadgen::BenchmarkSpec>& points, const std::vector<T>& values, Set set) {
  if (values.empty()) return;
  std::vector<loadgen::BenchmarkSpec> more;
  for (const loadgen::BenchmarkSpec& point : points) {
    for (const T& value : values) set(more.emplace_back(point), value);
  }
  points = std::move(more);
}

void set_lengths(const std::string& text, loadgen::Lengths& lengths,
                 std::optional<std::int64_t>& tokens, std::optional<std::string>& spread) {
  lengths = loadgen::parse_lengths("", text);
  tokens = lengths.median();
  if (lengths.varies()) spread = text;
}

// Beyond those that each virtual user needs, an open loop may use whatever there is.
void share_open_files(std::vector<loadgen::BenchmarkSpec>& specs,
                      const std::vector<OpenTarget>& targets) {
  std::int64_t each = 0;
  for (const OpenTarget& target : targets) {
    if (target.stage_simulators.empty()) each += target.simulator ? 2 : 1;
    for (const auto& simulator : target.stage_simulators) each += simulator ? 2 : 1;
  }
  const std::int64_t limit = net::raise_open_file_limit();
  net::reserve_descriptors(limit);
  for (loadgen::BenchmarkSpec& spec : specs) {
    const Conditions& conditions = spec.conditions;
    const std::int64_t reserve = (4 * conditions.threads * std::ssize(targets)) + 32;
    spec.most_open = std::max<std::int64_t>((limit - reserve) / each * 3 / 4, 1);
    const std::int64_t users = spec.share().part_of(conditions.virtual_users());
    const std::int64_t needed = (users * each) + reserve;
    if (needed <= limit) continue;
    throw Error(fmt::format("--concurrency {} needs {} open files, and this process may have {}.",
                            conditions.virtual_users(), format_count(needed), format_count(limit)),
                "Raise the hard limit (ulimit -Hn), or lower --concurrency.");
  }
}

}  // namespace

std::vector<loadgen::BenchmarkSpec> plan_specs(const BenchOptions& options,
                                               const std::vector<OpenTarget>& targets,
                                               const std::optional<distributed::Rank>& rank) {
  check_sweep_size(options);
  std::vector<loadgen::BenchmarkSpec> points{base_of(options, targets)};
  if (rank) {
    points[0].rank = rank->index;
    points[0].conditions.ranks = rank->count;
    points[0].conditions.scheduled = false;
  }
  sweep(points, options.input_tokens, [](loadgen::BenchmarkSpec& point, const std::string& text) {
    set_lengths(text, point.workload.input, point.conditions.input_tokens,
                point.conditions.input_lengths);
  });
  sweep(points, options.output_tokens, [](loadgen::BenchmarkSpec& point, const std::string& text) {
    set_lengths(text, point.workload.output, point.conditions.output_tokens,
                point.conditions.output_lengths);
    point.workload.output_chosen = true;
  });
  sweep(points, options.batch_size, [](loadgen::BenchmarkSpec& point, std::int64_t size) {
    point.conditions.batch_size = size;
  });
  sweep(points, options.cache, [&](loadgen::BenchmarkSpec& point, const std::string& mode) {
    Conditions& conditions = point.conditions;
    conditions.cache_mode = mode;
    conditions.cache_share = mode == "warm" && !options.prompts
                                 ? std::optional(conditions.cache_share.value_or(0.9))
                                 : std::nullopt;
  });
  sweep(points, options.connections, [](loadgen::BenchmarkSpec& point, const std::string& mode) {
    point.conditions.connections = mode;
  });
  sweep(points, options.idle, [](loadgen::BenchmarkSpec& point, Duration idle) {
    point.conditions.idle_ms = to_ms(idle);
  });
  sweep(points, options.concurrency, [](loadgen::BenchmarkSpec& point, std::int64_t most) {
    point.conditions.concurrency = most;
  });
  sweep(points, options.rate,
        [](loadgen::BenchmarkSpec& point, double rate) { point.conditions.rate = rate; });

  const bool one_of_many = points.size() > 1 || options.capacity;
  sweep(points, targets,
        [&, series = std::int64_t{0}](loadgen::BenchmarkSpec& point,
                                      const OpenTarget& target) mutable {
          Conditions& conditions = point.conditions;
          point.target_state = target.target_state.get();
          point.one_of_many = one_of_many;
          describe_target(conditions, point.target_state->target, point.target_state->route,
                          options.target, target.simulator != nullptr);
          conditions.series = series++;
          if (!conditions.open_loop() && !options.capacity)
            conditions.threads = std::min(conditions.threads, conditions.virtual_users());
          if (point.target_state->pipeline) fit_to_pipeline(point, options);
          fit_to_kind(point, options);
          loadgen::check_workload(point.workload, point.target_state->target);
        });
  share_open_files(points, targets);
  return points;
}

}  // namespace tokenpace::inline commands
