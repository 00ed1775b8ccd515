#pragma once
// A latency budget: its clauses, and how they are parsed and printed.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline model {

// `success` is the clause that every budget ends with; users cannot write it.
enum class Metric : std::uint8_t { ttft, ttfo, tpot, total, gap, tps, task, stall, success };
constexpr std::array<std::string_view, 9> names_of(Metric /*tag*/) {
  return {"ttft", "ttfo", "tpot", "total", "gap", "tps", "task", "stall", "success"};
}

struct Clause {
  Metric metric = Metric::success;
  double percentile = 95;  // the share of requests that must meet it
  double limit = 0;        // a maximum in milliseconds; for tps, a minimum

  [[nodiscard]] double allowed_miss_rate() const { return (100 - percentile) / 100; }
  bool operator==(const Clause&) const = default;
};

struct Budget {
  std::vector<Clause> clauses;
  std::optional<std::int64_t> output_tokens;  // the preset's

  [[nodiscard]] bool limits_tasks() const;
};

// "voice", "ttft=300ms,tps=100", "chat,ttfo.p99<2s". Throws Error.
Budget parse_budget(std::string_view text);

// The same, for what a gateway can enforce: no clause on a whole task.
Budget parse_request_budget(std::string_view text);

// As the user would write it: "ttfo.p95<=300ms".
std::string clause_text(const Clause& clause);

// A budget's text with each clause for at least `percentile` of requests.
std::string tightened(const Budget& budget, double percentile);

// A budget's text with its whole-reply limits moved to the whole task, unless it has a task clause.
std::string for_whole_tasks(const Budget& budget);

// The clause that allows the fewest misses.
const Clause& strictest_clause(const Budget& budget);

std::vector<std::string> preset_names();

}  // namespace tokenpace::inline model
