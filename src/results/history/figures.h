#pragma once
// Counts, costs and percentiles of a selection: in all, over time, and by route, target, model and
// tenant. Counts are exact, and percentiles are within 1%.

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "results/history/scanner.h"

namespace tokenpace::history {

class Histogram {
 public:
  void add(TimeCode code) { ++counts_[std::min<std::size_t>(code / codes_in_a_bin, bins - 1)]; }
  Histogram& operator+=(const Histogram& other);

  [[nodiscard]] std::int64_t count_from(double ms) const;  // of that time's bin, and longer
  // By nearest rank. Nothing where too few would leave none above it, unless the longest will do.
  [[nodiscard]] std::optional<double> percentile(double percent, bool or_longest = false) const;

 private:
  static constexpr std::size_t codes_in_a_bin = 4, bins = time_codes / codes_in_a_bin;

  std::array<std::uint32_t, bins> counts_{};  // the first is of those with no time
};

struct Counts {
  std::int64_t requests = 0;  // less those that were cancelled
  std::int64_t failed = 0, cancelled = 0, met = 0, missed = 0, failed_over = 0;
  std::int64_t slow = 0;  // those that missed, and yet succeeded
};

struct Figures {
  std::array<std::int64_t, Row::outcomes> outcomes{};
  Histogram wait, total;
  std::optional<double> cost_usd;  // with the gateway's own calls
  std::int64_t unpriced = 0;       // answers whose cost is unknown

  void add(Row row) {
    ++outcomes[row.outcome()];
    wait.add(row.wait());
    total.add(row.total());
  }
  Figures& operator+=(const Figures& other);
  [[nodiscard]] Counts counts() const;
};

// Requests that are alike enough to be explained together.
struct Group {
  Kind kind;  // with no result and no budget
  Figures figures;
  std::map<Technique, results::TechniqueCounts> techniques;
  // A random sample: those whose hash is at most `threshold`.
  std::vector<RecordRef> sample;
  std::uint64_t threshold = UINT64_MAX;
};

class Totals {
 public:
  static constexpr std::size_t most_groups = 1'000, most_tenants = 1'000, most_sampled = 2'000;
  static constexpr std::string_view others = "(others)";  // past those limits

  explicit Totals(const Selection& selection);  // which must have an end

  void add(const Selected& selected);

  [[nodiscard]] Figures all() const;
  // By "route", "target", "model" or "tenant".
  [[nodiscard]] std::map<std::string, Figures> by(std::string_view dimension) const;
  [[nodiscard]] std::map<Technique, results::TechniqueCounts> techniques(
      const std::string& route) const;
  // Of the groups that a target answered, the one with the most of the slowest 5%.
  [[nodiscard]] const Group* slowest_group() const;

  std::int64_t period_s = 1, first_period = 0;  // which counts from the epoch
  std::vector<Figures> periods;
  std::map<std::string, std::set<std::string>> budgets;  // of each route
  struct Attempts {
    std::int64_t failed = 0, outrun = 0;
  };
  std::map<std::string, Attempts> other_attempts;  // by target, where another answered
  bool simulated = false;

 private:
  Group& group_of(const Kind& kind);
  Figures& tenant_named(std::string_view name);
  std::int64_t add_rows(const Selected& selected, const Series& series, Group& group,
                        Figures& tenant);
  void add_other_attempts(std::string_view tried, std::int64_t times);

  std::optional<std::string> target_;
  std::map<Kind, Group> groups_;
  std::map<std::string, Figures, std::less<>> tenants_;
};

}  // namespace tokenpace::history
