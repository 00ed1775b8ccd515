#include "commands/plan/timelines.h"

#include <algorithm>
#include <map>
#include <queue>

namespace tokenpace::plan {
namespace {

// Events that are this close may have been seen in either order.
constexpr double blur_ms = 1;

// A quantity that changes in steps, with its sum over time.
class Steps {
 public:
  explicit Steps(std::vector<std::pair<double, double>> changes) {
    std::ranges::sort(changes);
    for (const auto& [at, change] : changes) points_.push_back({at, level(at) + change, area(at)});
  }

  [[nodiscard]] double level(double at) const { return before(at).level; }
  [[nodiscard]] double area(double at) const {
    const Point point = before(at);
    return point.area + (point.level * (at - point.at));
  }
  [[nodiscard]] std::int64_t peak() const {
    return points_.empty() ? 0 : std::llround(std::ranges::max(points_, {}, &Point::level).level);
  }

 private:
  struct Point {
    double at = 0, level = 0, area = 0;
  };

  [[nodiscard]] Point before(double at) const {
    if (!points_.empty() && points_.back().at <= at) return points_.back();
    const auto next = std::ranges::upper_bound(points_, at, {}, &Point::at);
    return next == points_.begin() ? Point{} : *(next - 1);
  }

  std::vector<Point> points_;
};

// Over the requests that have got as far as `from`, and not yet ended.
Steps sum_between(const Timeline& timeline, double Visit::* from, double margin_ms, auto amount) {
  std::vector<std::pair<double, double>> changes;
  for (const Visit& visit : timeline) {
    if (visit.ended - margin_ms > visit.*from)
      changes.insert(changes.end(),
                     {{visit.*from, amount(visit)}, {visit.ended - margin_ms, -amount(visit)}});
  }
  return Steps(std::move(changes));
}

Steps count_between(const Timeline& timeline, double Visit::* from, double margin_ms) {
  return sum_between(timeline, from, margin_ms, [](const Visit& /*visit*/) { return 1.0; });
}

constexpr double generating_margin_ms = 3 * blur_ms;

Steps count_generating(const Timeline& timeline) {
  return count_between(timeline, &Visit::first_token, generating_margin_ms);
}

void find_prefills_ahead(Timeline& timeline) {
  constexpr double joins_its_batch_ms = 10;
  constexpr std::size_t most_followed = 256;
  std::vector<const Visit*> prefilling;
  for (std::size_t i = 0; i < timeline.size(); ++i) {
    Visit& visit = timeline[i];
    std::erase_if(prefilling,
                  [&](const Visit* other) { return other->first_token <= visit.admitted; });
    visit.fresh_ahead = 0;
    for (const Visit* other : prefilling)
      visit.fresh_ahead += other->fresh * (other->first_token - visit.admitted) /
                           (other->first_token - other->admitted);
    visit.prefilled_alone =
        prefilling.empty() && (i + 1 == timeline.size() ||
                               timeline[i + 1].admitted > visit.admitted + joins_its_batch_ms);
    if (visit.streamed && visit.first_token > visit.admitted && prefilling.size() < most_followed)
      prefilling.push_back(&visit);
  }
}

}  // namespace

void admit(Timeline& timeline, std::int64_t slots) {
  std::priority_queue<double, std::vector<double>, std::greater<>> ends;
  std::vector<std::pair<double, double>> prefills;
  for (Visit& visit : timeline) {
    while (!ends.empty() && ends.top() <= visit.arrived) ends.pop();
    visit.admitted = visit.arrived;
    if (std::ssize(ends) >= slots) {
      visit.admitted = std::min(ends.top(), visit.first_token);
      ends.pop();
    }
    ends.push(visit.ended);
    prefills.emplace_back(visit.streamed ? visit.first_token : visit.admitted, visit.fresh);
  }
  const Steps running = count_between(timeline, &Visit::admitted, 0);
  const Steps prefilled(std::move(prefills));
  const Steps open = count_between(timeline, &Visit::arrived, 0);
  for (Visit& visit : timeline) {
    visit.open_on_arrival = open.level(visit.arrived) - 1;
    const double from = visit.streamed ? visit.first_token : visit.admitted;
    visit.others_at_first = std::max(running.level(visit.admitted) - 1, 0.0);
    visit.others_meanwhile =
        visit.ended > from
            ? std::max(
                  ((running.area(visit.ended) - running.area(from)) / (visit.ended - from)) - 1,
                  0.0)
            : 0;
    visit.fresh_meanwhile =
        std::max(prefilled.level(visit.ended + (visit.streamed ? blur_ms : -blur_ms)) -
                     prefilled.level(from + blur_ms),
                 0.0);
  }
  find_prefills_ahead(timeline);
}

std::int64_t most_open(const Timeline& timeline) {
  return std::max<std::int64_t>(count_between(timeline, &Visit::arrived, blur_ms).peak(), 1);
}

std::int64_t most_generating(const Timeline& timeline) {
  return std::max<std::int64_t>(count_generating(timeline).peak(), 1);
}

std::int64_t often_generating(std::span<const Timeline> timelines) {
  std::map<std::int64_t, double> times;
  for (const Timeline& timeline : timelines) {
    const Steps requests = count_generating(timeline);
    for (const Visit& visit : timeline) ++times[std::llround(requests.level(visit.first_token))];
  }
  std::int64_t most = times.empty() ? 1 : times.rbegin()->first;
  while (most > 1 && times[most] < 3 + (0.15 * times[most - 1])) --most;
  return std::max<std::int64_t>(most, 1);
}

// A request that is alone runs, whatever its size.
double most_tokens_held(const Timeline& timeline) {
  const Steps requests = count_generating(timeline);
  const Steps tokens = sum_between(timeline, &Visit::first_token, generating_margin_ms,
                                   [](const Visit& visit) { return visit.input + visit.output; });
  double most = 0;
  for (const Visit& visit : timeline) {
    if (requests.level(visit.first_token) > 1)
      most = std::max(most, tokens.level(visit.first_token));
  }
  return most;
}

}  // namespace tokenpace::plan
