#include "commands/plan/timelines.h"

#include <algorithm>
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

Steps count_between(const Timeline& timeline, double Visit::* from, double margin_ms) {
  std::vector<std::pair<double, double>> changes;
  for (const Visit& visit : timeline) {
    if (visit.ended - margin_ms > visit.*from)
      changes.insert(changes.end(), {{visit.*from, 1}, {visit.ended - margin_ms, -1}});
  }
  return Steps(std::move(changes));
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
  return std::max<std::int64_t>(count_between(timeline, &Visit::first_token, 3 * blur_ms).peak(),
                                1);
}

double share_batched(std::span<const Timeline> timelines) {
  double waited = 0;
  double batched = 0;
  for (const Timeline& timeline : timelines) {
    for (std::size_t i = 2; i < timeline.size(); ++i) {
      // It and the one before it both came during an earlier prefill.
      const Visit& visit = timeline[i];
      if (!visit.timed || !visit.streamed || timeline[i - 2].first_token <= visit.admitted)
        continue;
      ++waited;
      const double apart_ms = std::abs(visit.first_token - timeline[i - 1].first_token);
      batched += apart_ms < (2 * blur_ms) + ((visit.first_token - visit.admitted) / 50) ? 1 : 0;
    }
  }
  return waited > 0 ? batched / waited : 0;
}

}  // namespace tokenpace::plan
