#include "commands/compare/trials.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/lists.h"
#include "commands/common/console.h"
#include "commands/common/live_run.h"
#include "commands/common/stored_runs.h"
#include "model/technique.h"
#include "model/trial_state.h"
#include "results/render/json_parts.h"
#include "results/render/trials.h"

namespace tokenpace::compare {
namespace {

using results::Arm;
using results::TrialFinding;
using results::TrialVerdict;

struct StoredTrial {
  std::array<std::string, 2> routes;
  std::vector<Clause> clauses;
  WallTime last_at;
  results::TrialLog log;
};

void for_each_in_a_trial(std::span<const StoredRun> runs, const store::Scan& scan,
                         const std::function<void(const Conditions&, const Record&, Arm)>& visit) {
  for (const StoredRun& run : runs) {
    for (const ResultInfo& result : run.results) {
      if (!result.conditions.route || is_a_subrequest(result.conditions)) continue;
      const auto take = [&](const Record& record) {
        if (const auto arm = enum_named<Arm>(record.trial_arm.value_or("")); arm && record.trial)
          visit(result.conditions, record, *arm);
      };
      run.store->for_each_record(run.run.id, result.index, take, scan);
    }
  }
}

// The latest first.
std::vector<TrialFinding> trials_in(std::span<const StoredRun> runs,
                                    std::optional<double> tolerance) {
  std::map<std::string, StoredTrial> trials;
  for_each_in_a_trial(runs, {.only = {"started_at", "trial", "trial_arm"}},
                      [&](const Conditions& conditions, const Record& record, Arm arm) {
                        StoredTrial& trial = trials[record.trial.value_or("")];
                        trial.last_at = std::max(trial.last_at, record.started_at);
                        if (arm == Arm::candidate || !trial.routes[0].empty()) return;
                        trial.routes[0] = conditions.route.value_or("");
                        trial.clauses = conditions.parsed_budget().value_or(Budget{}).clauses;
                      });
  for_each_in_a_trial(trials.empty() ? runs.first(0) : runs, {},
                      [&](const Conditions& conditions, const Record& record, Arm arm) {
                        StoredTrial& trial = trials[record.trial.value_or("")];
                        trial.log.add(arm, record, conditions, trial.clauses);
                      });
  std::multimap<WallTime, TrialFinding, std::greater<>> found;
  for (const auto& [id, trial] : trials) {
    TrialState state;
    for (const StoredRun& run : runs) {
      const std::string json = run.store->state(run.run.id, TrialState::name_for(id));
      if (!json.empty() && !state.stopped) JsonParser().parse(json).read_fields(state);
    }
    TrialFinding& own =
        found.emplace(trial.last_at, trial.log.finding(tolerance.value_or(state.tolerance)))
            ->second;
    own.routes = {trial.routes[0].empty() ? "its baseline" : trial.routes[0],
                  id.substr(0, id.rfind('@'))};
    own.stopped = state.stopped;
    own.to_adopt = state.to_adopt;
  }
  return map_to_vector(found, [](const auto& each) { return each.second; });
}

}  // namespace

ExitStatus compare_trials(const CompareOptions& options) {
  const BenchOptions& bench = options.bench;
  const CompareRule& rule = options.rule;
  refuse_measuring_flags(bench, "a stored run");
  if (options.markdown || rule.drift || !rule.gates.empty())
    throw Error("--markdown, --drift and --metric are for two runs, not for a trial.",
                "Leave them out.");
  PageFile file = page_file_for(bench, bench.targets);
  const std::vector<StoredRun> runs = open_runs(bench.targets.front(), bench.db);
  const std::vector<TrialFinding> trials =
      trials_in(runs, rule.tolerance_given ? std::optional(rule.tolerance) : std::nullopt);
  if (trials.empty())
    throw Error("compare needs two runs, or two targets, or one run of a gateway that had a trial.",
                "Write it like tokenpace compare main.jsonl last.");
  results::JsonOutput output;
  write_trials(output.text("run", runs.front().run.id), trials);
  results::write_results(output, {});
  const std::string json = output.finish();
  print_result(bench.json ? json
                          : join(map_to_vector(trials,
                                               [](const TrialFinding& each) {
                                                 return render_trial(each, result_style());
                                               }),
                                 "\n"));
  // Each route's latest trial counts, and the worst of those leads.
  std::vector<TrialFinding> current;
  for (const TrialFinding& each : trials)
    add_once(current, each, [](const TrialFinding& one) { return one.routes[0]; });
  const auto gravity = [](const TrialFinding& each) {
    if (each.stopped || each.verdict == TrialVerdict::worse) return 2;
    return each.verdict == TrialVerdict::undecided ? 1 : 0;
  };
  const TrialFinding& worst = *std::ranges::max_element(current, {}, gravity);
  const ExitStatus status =
      std::array{ExitStatus::done, ExitStatus::undecided, ExitStatus::missed}.at(gravity(worst));
  const auto page = [&] {
    return results::Page{.kind = "trial", .headline = headline_of(worst), .json = json};
  };
  return file.write(page, {.run = runs.front().run}, status);
}

}  // namespace tokenpace::compare
