#include "results/history/figures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "model/attempts.h"

namespace tokenpace::history {
namespace {

std::int64_t period_for(std::int64_t seconds) {
  constexpr std::int64_t most_periods = 180, hour = 3'600, day = 24 * hour;
  for (const std::int64_t period : std::initializer_list<std::int64_t>{
           1, 2, 5, 10, 30, 60, 120, 300, 600, 1'800, hour, 3 * hour, 6 * hour, 12 * hour}) {
    if (seconds <= most_periods * period) return period;
  }
  return day * ((seconds / day / most_periods) + 1);
}

// The same for a record in every scan, so that an explanation does not change by chance.
std::uint64_t sampling_hash(std::int64_t id, std::int64_t second) {
  return Random((static_cast<std::uint64_t>(id) << 32U) + static_cast<std::uint64_t>(second))
      .next();
}

void add_to_sample(Group& group, const RecordRef& ref) {
  group.sample.push_back(ref);
  if (group.sample.size() <= Totals::most_sampled) return;
  group.threshold -= group.threshold / 4;
  std::erase_if(group.sample, [&](const RecordRef& each) {
    return sampling_hash(each.id, each.second) > group.threshold;
  });
}

std::optional<double> sum_of(Column<float> amounts, const Selected& selected,
                             const Series& series) {
  if (!amounts) return std::nullopt;
  double sum = 0;
  for (std::size_t i = series.begin; i < series.end; ++i)
    sum += selected.holds(series.at(i)) ? amounts[i] : 0;
  return sum;
}

void add_amounts(const Selected& selected, const Series& series, std::int64_t rows, Group& group,
                 Figures& tenant) {
  const std::optional<double> cost = sum_of(series.cost_usd, selected, series);
  for (Figures* figures : {&group.figures, &tenant}) results::add_known(figures->cost_usd, cost);
  for (const auto& [technique, each, saved_ms, saved_usd] : series.effects) {
    group.techniques[technique] += {each.requests * rows,
                                    each.cut_short * rows,
                                    each.unpriced * rows,
                                    each.won * rows,
                                    sum_of(saved_ms, selected, series),
                                    sum_of(saved_usd, selected, series)};
  }
}

}  // namespace

Histogram& Histogram::operator+=(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  return *this;
}

std::int64_t Histogram::count_from(double ms) const {
  return std::reduce(counts_.begin() + (code_of(ms) / codes_in_a_bin), counts_.end(),
                     std::int64_t{0});
}

std::optional<double> Histogram::percentile(double percent, bool or_longest) const {
  const auto count = static_cast<double>(count_from(0));
  if (count == 0 || (!or_longest && percent > 50 && count * (100 - percent) < 100))
    return std::nullopt;
  auto rank = static_cast<std::int64_t>(std::ceil(count * percent / 100));
  std::size_t bin = 1;
  while ((rank -= counts_.at(bin)) > 0) ++bin;
  return ms_at((static_cast<double>(bin) + 0.5) * codes_in_a_bin);
}

Figures& Figures::operator+=(const Figures& other) {
  std::ranges::transform(outcomes, other.outcomes, outcomes.begin(), std::plus{});
  wait += other.wait;
  total += other.total;
  results::add_known(cost_usd, other.cost_usd);
  unpriced += other.unpriced;
  return *this;
}

Counts Figures::counts() const {
  Counts counts;
  for (std::size_t outcome = 0; const std::int64_t rows : outcomes) {
    const Ending ending = Row::ending_in(outcome);
    const Judged judged = Row::judged_in(outcome);
    (ending == Ending::cancelled ? counts.cancelled : counts.requests) += rows;
    counts.failed += ending == Ending::failed ? rows : 0;
    counts.met += judged == Judged::met ? rows : 0;
    counts.missed += judged == Judged::missed ? rows : 0;
    counts.slow += judged == Judged::missed && ending == Ending::ok ? rows : 0;
    counts.failed_over += Row::failed_over_in(outcome++) ? rows : 0;
  }
  return counts;
}

Totals::Totals(const Selection& selection)
    : period_s(period_for(selection.to - selection.from)),
      first_period(selection.from / period_s),
      periods(std::max<std::int64_t>(((selection.to - 1) / period_s) - first_period + 1, 0)),
      target_(selection.target) {}

Group& Totals::group_of(const Kind& kind) {
  Kind key{.role = kind.role,
           .stream = kind.stream,
           .route = std::string(route_without_subrequest(kind.route)),
           .target = kind.target,
           .model = kind.model,
           .api = kind.api};
  if (groups_.size() >= most_groups && !groups_.contains(key)) key.model = others;
  if (kind.role == Role::request) budgets[key.route].insert(kind.budget);
  simulated = simulated || kind.simulated;
  Group& group = groups_[key];
  group.kind = std::move(key);
  return group;
}

Figures& Totals::tenant_named(std::string_view name) {
  if (const auto found = tenants_.find(name); found != tenants_.end()) return found->second;
  return tenants_[std::string(tenants_.size() < most_tenants ? name : others)];
}

// Returns how many it added.
std::int64_t Totals::add_rows(const Selected& selected, const Series& series, Group& group,
                              Figures& tenant) {
  std::int64_t rows = 0;
  std::int64_t answers = 0;
  Figures* period = nullptr;
  std::int64_t period_ends = INT64_MIN;
  for (std::size_t i = series.begin; i < series.end; ++i) {
    const Row row = series.at(i);
    if (!selected.holds(row)) continue;
    ++rows;
    answers += Row::ending_in(row.outcome()) == Ending::ok ? 1 : 0;
    if (group.kind.role != Role::request) continue;
    const std::int64_t second = series.first_second + row.second();
    if (second >= period_ends) {
      const std::int64_t number = second / period_s;
      period =
          &periods[std::clamp<std::int64_t>(number - first_period, 0, std::ssize(periods) - 1)];
      period_ends = (number + 1) * period_s;
    }
    period->add(row);
    group.figures.add(row);
    tenant.add(row);
    if (sampling_hash(selected.first_id + row.place(), second) <= group.threshold)
      add_to_sample(group, selected.ref_to(series, row));
  }
  if (!series.cost_usd && group.kind.target != cache_target) {
    group.figures.unpriced += answers;
    tenant.unpriced += answers;
  }
  return rows;
}

void Totals::add_other_attempts(std::string_view tried, std::int64_t times) {
  for (const OtherAttempt& attempt : other_attempts_in(tried)) {
    if (target_ && attempt.target != target_) continue;
    if (attempt.failed()) other_attempts[attempt.target].failed += times;
    if (attempt.outcome == outrun) other_attempts[attempt.target].outrun += times;
  }
}

void Totals::add(const Selected& selected) {
  std::vector<Group*> groups(selected.kinds.size());
  std::vector<Figures*> tenants(selected.texts.size());
  for (const Series& series : selected.series) {
    const Kind& kind = selected.kinds[series.kind];
    std::size_t first = series.begin;
    while (first < series.end && !selected.holds(series.at(first))) ++first;
    if (first == series.end || kind.role == Role::traced_task || periods.empty()) continue;
    Group*& group = groups[series.kind];
    Figures*& tenant = tenants[series.tenant];
    if (group == nullptr) group = &group_of(kind);
    if (tenant == nullptr) tenant = &tenant_named(selected.texts[series.tenant]);
    const std::int64_t rows = add_rows(selected, series, *group, *tenant);
    add_amounts(selected, series, rows, *group, *tenant);
    if (series.tried != 0) add_other_attempts(selected.texts[series.tried], rows);
  }
  for (const Series& series : selected.answered_elsewhere) {
    for (std::size_t i = series.begin; i < series.end; ++i) {
      if (selected.holds(series.at(i))) add_other_attempts(selected.texts[series.tried], 1);
    }
  }
}

Figures Totals::all() const {
  Figures sum;
  for (const auto& [kind, group] : groups_) sum += group.figures;
  return sum;
}

std::map<std::string, Figures> Totals::by(std::string_view dimension) const {
  if (dimension == "tenant") return {tenants_.begin(), tenants_.end()};
  std::map<std::string, Figures> found;
  for (const auto& [kind, group] : groups_) {
    const std::string& name = dimension == "target" ? kind.target : kind.model;
    found[dimension == "route" ? kind.route : name] += group.figures;
  }
  return found;
}

std::map<Technique, results::TechniqueCounts> Totals::techniques(const std::string& route) const {
  std::map<Technique, results::TechniqueCounts> sums;
  for (const auto& [kind, group] : groups_) {
    if (kind.route != route) continue;
    for (const auto& [technique, counts] : group.techniques) sums[technique] += counts;
  }
  return sums;
}

const Group* Totals::slowest_group() const {
  const double slow_ms = all().wait.percentile(95).value_or(0);
  const auto weight = [&](const Group& group) {
    return std::pair(group.figures.wait.count_from(slow_ms), group.figures.wait.count_from(0));
  };
  const Group* found = nullptr;
  for (const auto& [kind, group] : groups_) {
    if (kind.target == cache_target || kind.model == others || weight(group).second == 0) continue;
    if (found == nullptr || weight(group) > weight(*found)) found = &group;
  }
  return found;
}

}  // namespace tokenpace::history
