#include "results/summary/budget_split.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace tokenpace::results {

bool holds_turns(const Conditions& conditions) {
  return conditions.route && conditions.api == pipeline_api;
}

bool holds_tasks(const Conditions& conditions) {
  return holds_turns(conditions) || (conditions.route && conditions.api == task_api);
}

bool is_of_unknown_kind(const Conditions& conditions) {
  return holds_tasks(conditions) && conditions.target == "(unfinished)";
}

bool is_judged_on(Metric metric, const Conditions& conditions, bool beside_turns) {
  if (!conditions.route) return true;
  if (metric == Metric::task) return holds_tasks(conditions);
  if (metric == Metric::ttfo && (beside_turns || holds_turns(conditions)))
    return holds_turns(conditions);
  return !holds_tasks(conditions);
}

std::optional<std::string> own_budget(const Conditions& conditions, bool beside_turns) {
  if (!conditions.budget || !conditions.route) return conditions.budget;
  const auto is_own = [&](const Clause& clause) {
    return is_judged_on(clause.metric, conditions, beside_turns);
  };
  std::vector<std::string> parts;
  for (const std::string_view part : split(*conditions.budget, ',')) {
    std::vector<Clause> clauses = parse_budget(part).clauses;
    // Every budget ends with the clause on success, and a preset may have no other.
    if (clauses.size() > 1) clauses.pop_back();
    if (std::ranges::all_of(clauses, is_own)) {
      parts.emplace_back(part);
      continue;
    }
    for (const Clause& clause : clauses) {
      if (is_own(clause)) parts.push_back(clause_text(clause));
    }
  }
  return parts.empty() ? std::nullopt : std::optional(join(parts, ","));
}

}  // namespace tokenpace::results
