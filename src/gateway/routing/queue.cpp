#include "gateway/routing/queue.h"

#include <algorithm>

namespace tokenpace::routing {
namespace {

std::size_t place_of(Priority priority) { return static_cast<std::size_t>(priority); }

std::int64_t& count_of(const Ticket& ticket) {
  return ticket.route_request.route->retry_budget->queued.at(
      place_of(ticket.route_request.priority));
}

}  // namespace

Queue::Key Queue::key_of(const Ticket& ticket) {
  const RouteRequest& route_request = ticket.route_request;
  const Mask left = route_request.allowed & ~ticket.tried;
  return {route_request.priority,
          reinterpret_cast<std::uintptr_t>(route_request.route->retry_budget.get()),
          route_request.tenant,
          (left & route_request.preferred) != 0 ? left & route_request.preferred : left};
}

void Queue::add(Ticket& ticket) {
  ticket.number = ++clock_;
  ticket.queued = true;
  Line& line = lines_.try_emplace(key_of(ticket), Line{.turn = clock_}).first->second;
  line.tickets.emplace(std::pair(ticket.deadline, ticket.number), &ticket);
  ++count_of(ticket);
}

void Queue::remove(Ticket& ticket) {
  const auto line = lines_.find(key_of(ticket));
  line->second.tickets.erase({ticket.deadline, ticket.number});
  if (line->second.tickets.empty()) lines_.erase(line);
  if (lines_.empty()) passed_over_ = {};
  ticket.queued = false;
  --count_of(ticket);
}

Ticket* Queue::take_next(const std::function<bool(const Ticket&)>& can_go) {
  using Entry = decltype(lines_)::value_type;
  std::vector<Entry*> order;
  order.reserve(lines_.size());
  for (Entry& entry : lines_) order.push_back(&entry);
  std::ranges::sort(order, {}, [&](const Entry* entry) {
    const Priority priority = entry->first.priority;
    return std::tuple(passed_over_.at(place_of(priority)) < most_passed_over, priority,
                      entry->second.turn);
  });
  const auto chosen = std::ranges::find_if(
      order, [&](const Entry* entry) { return can_go(*entry->second.tickets.begin()->second); });
  if (chosen == order.end()) return nullptr;
  Line& line = (*chosen)->second;
  Ticket* ticket = line.tickets.begin()->second;
  line.turn = ++clock_;
  const std::size_t served = place_of(ticket->route_request.priority);
  passed_over_.at(served) = 0;
  for (std::size_t lower = served + 1; lower < passed_over_.size(); ++lower)
    passed_over_.at(lower) +=
        ticket->route_request.route->retry_budget->queued.at(lower) > 0 ? 1 : 0;
  remove(*ticket);
  return ticket;
}

Ticket* Queue::weaker_than(const Ticket& newcomer) const {
  const Key own = key_of(newcomer);
  const auto own_line = lines_.find(own);
  std::pair weakest(own.priority,
                    own_line == lines_.end() ? 1 : own_line->second.tickets.size() + 1);
  Ticket* found = nullptr;
  for (const auto& [key, line] : lines_) {
    const std::pair weakness(key.priority, line.tickets.size());
    if (key.route != own.route || weakness <= weakest) continue;
    weakest = weakness;
    found = line.tickets.rbegin()->second;
  }
  return found;
}

std::int64_t Queue::ahead_of(const Ticket& newcomer) const {
  const Key own = key_of(newcomer);
  const auto own_line = lines_.find(own);
  std::size_t rounds = 1;
  if (own_line != lines_.end()) {
    const auto& tickets = own_line->second.tickets;
    rounds += std::distance(tickets.begin(), tickets.upper_bound({newcomer.deadline, clock_}));
  }
  std::size_t ahead = rounds - 1;
  for (const auto& [key, line] : lines_) {
    if (key.route != own.route || key == own || key.priority > own.priority) continue;
    ahead +=
        key.priority < own.priority ? line.tickets.size() : std::min(line.tickets.size(), rounds);
  }
  return static_cast<std::int64_t>(ahead);
}

std::vector<Ticket*> Queue::overdue(Instant at) const {
  std::vector<Ticket*> found;
  for (const auto& [key, line] : lines_) {
    for (const auto& [order, ticket] : line.tickets) {
      if (order.first > at) break;
      found.push_back(ticket);
    }
  }
  return found;
}

}  // namespace tokenpace::routing
