#include "model/budget.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/value.h"

namespace tokenpace::inline model {
namespace {

struct Preset {
  std::string_view name;
  double ttfo_ms, total_ms, tps;  // 0 where the preset has no such clause
  std::int64_t output_tokens;
};

constexpr std::array<Preset, 13> presets{{
    {"autocomplete", 200, 500, 0, 16},
    {"code", 200, 1'500, 0, 64},
    {"voice", 300, 2'000, 100, 100},
    {"voice-turn", 800, 0, 0, 60},
    {"moderation", 500, 1'000, 0, 8},
    {"translation", 500, 2'000, 0, 100},
    {"chat", 1'000, 5'000, 0, 200},
    {"review", 0, 60'000, 0, 1'000},
    {"debug", 0, 60'000, 0, 1'000},
    {"document", 5'000, 120'000, 0, 1'000},
    {"report", 10'000, 300'000, 0, 1'000},
    {"batch", 0, 0, 0, 1'000},
    {"research", 0, 0, 0, 1'000},
}};

void set_clause(Budget& budget, const Clause& clause) {
  const auto same = std::ranges::find_if(budget.clauses, [&](const Clause& other) {
    return other.metric == clause.metric && other.percentile == clause.percentile;
  });
  if (same == budget.clauses.end()) {
    budget.clauses.push_back(clause);
  } else {
    *same = clause;
  }
}

void add_preset(Budget& budget, std::string_view name) {
  const auto* preset = std::ranges::find(presets, name, &Preset::name);
  if (preset == presets.end()) {
    const auto names = preset_names();
    throw Error(fmt::format("the budget's \"{}\" is neither a preset nor a clause.", name),
                fmt::format("{}A clause looks like ttft=300ms, and the presets are {}.",
                            suggest(name, names), join(names, ", ")));
  }
  for (const Clause& clause : {Clause{.metric = Metric::ttfo, .limit = preset->ttfo_ms},
                               Clause{.metric = Metric::tps, .limit = preset->tps},
                               Clause{.metric = Metric::total, .limit = preset->total_ms}}) {
    if (clause.limit > 0) set_clause(budget, clause);
  }
  budget.output_tokens = preset->output_tokens;
}

Metric parse_metric(std::string_view name) {
  const auto metric = enum_named<Metric>(name);
  if (metric && metric != Metric::success) return *metric;
  constexpr auto all = names_of(Metric{});
  const std::vector<std::string> names(all.begin(), all.end() - 1);
  throw Error(fmt::format("the budget names an unknown metric, \"{}\".", name),
              fmt::format("{}The metrics are {}.", suggest(name, names), join(names, ", ")));
}

double parse_percentile(std::string_view text) {
  const auto value = text.starts_with('p') ? parse_decimal(text.substr(1)) : std::nullopt;
  if (value && *value >= 50 && *value <= 99.99) return *value;
  throw Error(fmt::format("the budget's \"{}\" is not a percentile from p50 to p99.99.", text),
              "It is the share of requests that must meet the clause, as in ttft.p99<2s or "
              "tps.p99>50.");
}

Clause parse_clause(std::string_view text, std::size_t sign_at) {
  const std::string_view name = trim(text.substr(0, sign_at));
  const std::size_t dot = name.find('.');
  Clause clause{.metric = parse_metric(name.substr(0, dot))};
  if (dot != std::string_view::npos) clause.percentile = parse_percentile(name.substr(dot + 1));

  const char sign = text[sign_at];
  std::string_view limit = text.substr(sign_at + 1);
  if (sign != '=' && limit.starts_with('=')) limit.remove_prefix(1);
  limit = trim(limit);
  const bool floor = clause.metric == Metric::tps;
  if (sign == (floor ? '<' : '>')) {
    throw Error(fmt::format("the budget's \"{}\" points the wrong way: {} has a {}.", text,
                            name_of(clause.metric), floor ? "floor" : "ceiling"),
                fmt::format("Write {}={}.", name, limit));
  }
  const std::string label = fmt::format("the budget's {}", name);
  clause.limit =
      floor ? to_millionths(parse_number(label, limit, 1e6)) : to_ms(parse_duration(label, limit));
  if (clause.limit <= 0) {
    throw Error(fmt::format("the budget's \"{}\" has a limit of zero.", text),
                "Give a limit above zero, such as ttft=300ms or tps=100.");
  }
  return clause;
}

}  // namespace

Budget parse_budget(std::string_view text) {
  Budget budget;
  const std::string lowered = lower(text);
  for (const std::string_view part : split(lowered, ',')) {
    if (part.empty()) {
      throw Error(fmt::format("the budget \"{}\" has an empty clause.", text),
                  "Write a preset or clauses, such as voice or ttft=300ms,tps=100.");
    }
    const std::size_t sign_at = part.find_first_of("=<>");
    if (sign_at == std::string_view::npos) {
      add_preset(budget, part);
    } else {
      set_clause(budget, parse_clause(part, sign_at));
    }
  }
  budget.clauses.push_back({.metric = Metric::success});
  return budget;
}

bool Budget::limits_tasks() const {
  return std::ranges::count(clauses, Metric::task, &Clause::metric) > 0;
}

std::string clause_text(const Clause& clause) {
  if (clause.metric == Metric::success) return fmt::format("success>={}%", clause.percentile);
  const bool floor = clause.metric == Metric::tps;
  // The shortest form of a smaller one has an exponent, which a budget cannot.
  const std::string limit =
      clause.limit < 1e-4 ? fmt::format("{:.6f}", clause.limit) : fmt::to_string(clause.limit);
  return fmt::format("{}.p{}{}{}{}", name_of(clause.metric), clause.percentile,
                     floor ? ">=" : "<=", limit, floor ? "" : "ms");
}

std::string for_whole_tasks(const Budget& budget) {
  const bool has_own = budget.limits_tasks();
  std::vector<std::string> texts;
  for (Clause clause : budget.clauses) {
    if (clause.metric == Metric::total && !has_own) clause.metric = Metric::task;
    if (clause.metric != Metric::success) texts.push_back(clause_text(clause));
  }
  return texts.empty() ? "batch" : join(texts, ",");
}

std::string tightened(const Budget& budget, double percentile) {
  Budget strict;
  for (Clause clause : budget.clauses) {
    if (clause.metric == Metric::success) continue;
    clause.percentile = std::max(clause.percentile, percentile);
    // Two clauses on one metric may now meet, and the stricter covers the other.
    for (const Clause& other : strict.clauses) {
      if (other.metric != clause.metric || other.percentile != clause.percentile) continue;
      clause.limit = clause.metric == Metric::tps ? std::max(clause.limit, other.limit)
                                                  : std::min(clause.limit, other.limit);
    }
    set_clause(strict, clause);
  }
  std::vector<std::string> texts;
  std::ranges::transform(strict.clauses, std::back_inserter(texts), clause_text);
  return join(texts, ",");
}

const Clause& strictest_clause(const Budget& budget) {
  return *std::ranges::max_element(budget.clauses, {}, &Clause::percentile);
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  names.reserve(presets.size());
  for (const Preset& preset : presets) names.emplace_back(preset.name);
  return names;
}

Budget parse_request_budget(std::string_view text) {
  Budget budget = parse_budget(text);
  if (!budget.limits_tasks()) return budget;
  throw Error("a gateway holds a budget for each request, and not for a task.",
              "Bound ttft, ttfo, total, tps, tpot or gap.");
}

}  // namespace tokenpace::inline model
