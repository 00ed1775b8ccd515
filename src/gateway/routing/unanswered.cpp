#include "gateway/routing/unanswered.h"

#include <algorithm>
#include <utility>

#include "gateway/routing/health.h"

namespace tokenpace::routing {
namespace {

using Watched = Unanswered::Request;

bool is_test(const Watched& request) { return request.hung_at != Instant::max(); }

bool is_past(const Watched& request, Instant limit, Instant at) {
  if (request.stream == nullptr) return at >= limit;
  const Instant last = request.stream->last_at.load(std::memory_order_relaxed);
  return last < at && at - last >= limit - request.sent_at;
}

bool is_slow(const Watched& request, Instant at) { return is_past(request, request.slow_at, at); }

// A stream that has only just begun may be about to stop like the others.
bool keeps_flowing(const Watched& request, Instant at) {
  if (request.stream == nullptr || is_slow(request, at)) return false;
  const Instant first = request.stream->first_at.load(std::memory_order_relaxed);
  const Instant last = request.stream->last_at.load(std::memory_order_relaxed);
  return last != StreamActivity::excused && last > first &&
         last - first > request.slow_at - request.sent_at;
}

}  // namespace

void Unanswered::remove(std::uint64_t number) {
  std::erase_if(requests_, [&](const Request& each) { return each.number == number; });
}

void Unanswered::answered(Instant sent_at, Instant at) {
  std::erase_if(requests_, [&](const Request& each) {
    return each.sent_at <= sent_at || is_test(each) || is_slow(each, at);
  });
  tested_ = false;
}

bool Unanswered::has_room_for(const Request& request) const {
  const auto alike = std::ranges::count_if(requests_, [&](const Request& each) {
    return each.tenant == request.tenant && each.thinks == request.thinks;
  });
  return requests_.size() < most_requests && std::cmp_less(alike, most_of_a_tenant);
}

void Unanswered::make_test(Request& request, Duration patience) {
  const auto earlier = std::min<std::ptrdiff_t>(std::ranges::count_if(requests_, is_test), 3);
  const Duration pause = std::min<Duration>(CircuitBreaker::first_pause_after_hang * (1 << earlier),
                                            CircuitBreaker::longest_pause);
  request.holds_until = request.varies && earlier == 0
                            ? request.late_at
                            : std::max(request.late_at, request.sent_at + pause);
  request.hung_at = std::max(request.late_at, request.sent_at + patience);
  tested_ = true;
}

bool Unanswered::concerns_all(Instant at) const {
  std::array<std::uint64_t, Health::tenants_to_confirm> tenants{};
  std::size_t found = 0;
  for (const Request& each : requests_) {
    if (!is_slow(each, at) || std::count(tenants.data(), tenants.data() + found, each.tenant) > 0)
      continue;
    tenants.at(found) = each.tenant;
    if (++found == tenants.size()) return true;
  }
  return false;
}

bool Unanswered::suspects(std::uint64_t tenant, Instant at) const {
  int slow = 0;
  int own = 0;
  for (const Request& each : requests_) {
    if (keeps_flowing(each, at)) return false;
    if (!is_slow(each, at)) continue;
    ++slow;
    own += each.tenant == tenant ? 1 : 0;
  }
  return own > 1 || (slow > 1 && concerns_all(at));
}

bool Unanswered::is_testing(std::uint64_t tenant, Instant at) const {
  return std::ranges::any_of(requests_, [&](const Request& each) {
    return at < each.holds_until && (each.tenant == tenant || concerns_all(at));
  });
}

std::vector<Unanswered::Request> Unanswered::take_hung(Instant at) {
  std::vector<Request> hung;
  if (!tested_) return hung;
  const auto test = std::ranges::find_if(requests_, [&](const Request& each) {
    return is_test(each) && is_past(each, each.hung_at, at) && suspects(each.tenant, at);
  });
  if (test == requests_.end()) return hung;
  const Request failed = *test;
  const bool all = concerns_all(at);
  std::erase_if(requests_, [&](const Request& each) {
    if (!is_slow(each, at) || (!all && each.tenant != failed.tenant)) return false;
    // The test is what shows the hang, so the failure takes the time of the test.
    hung.emplace_back(each).sent_at = each.stream != nullptr ? at : failed.sent_at;
    return true;
  });
  return hung;
}

bool Unanswered::expects_any(Instant at) const {
  return std::ranges::any_of(requests_, [&](const Request& each) { return at < each.late_at; });
}

double Unanswered::overdue_ms(std::uint64_t tenant, Instant at) const {
  double ms = 0;
  for (const Request& each : requests_) {
    if (each.tenant == tenant && at < each.late_at) ms = std::max(ms, to_ms(at - each.due_at));
  }
  return ms;
}

}  // namespace tokenpace::routing
