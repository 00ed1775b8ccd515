#pragma once
// Live traffic has its tasks and its calls in separate results. This says which of them each clause
// of a budget judges. docs/reference/report.md gives the rules.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/run.h"

namespace tokenpace::results {

// Were its records made from an application's spans?
inline bool is_traced(const Conditions& conditions) {
  return conditions.route && conditions.imported;
}
// Is each of its records a task or a voice turn, whose calls are in other results?
bool holds_tasks(const Conditions& conditions);
bool holds_turns(const Conditions& conditions);
// Are they unfinished tasks, of which too little has come to tell their kind?
bool is_of_unknown_kind(const Conditions& conditions);

// `beside_turns` is whether voice turns answer for `ttfo`, so that calls need not.
bool is_judged_on(Metric metric, const Conditions& conditions, bool beside_turns = false);

// The clauses of its budget that judge it, as the user wrote them. Nothing where there are none.
std::optional<std::string> own_budget(const Conditions& conditions, bool beside_turns = false);

}  // namespace tokenpace::results
