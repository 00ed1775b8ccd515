#include "gateway/cluster/spend_sync.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace tokenpace::gateway {
namespace {

// A hash for each day, whose fields are "tenant:writer".
std::string key_of(Day day) {
  return fmt::format("tokenpace:spend:{}", day.time_since_epoch().count());
}

std::string field_of(const SpendCount& count) {
  return fmt::format("{:x}:{:x}", count.tenant, count.writer);
}

std::optional<SpendCount> count_in(Day day, std::string_view field, std::string_view value) {
  const std::vector<std::string_view> parts = split(field, ':');
  if (parts.size() != 2) return std::nullopt;
  const auto tenant = parse_as<std::uint64_t>(parts[0], 16);
  const auto writer = parse_as<std::uint64_t>(parts[1], 16);
  const auto usd = parse_as<double>(value);
  if (!tenant || !writer || !usd || !std::isfinite(*usd)) return std::nullopt;
  return SpendCount{*tenant, *writer, day, *usd};
}

}  // namespace

void SpendSync::reconcile(WallTime at) {
  for (Day day = days_of(SpendPeriod::month, at).first; day <= day_of(at); ++day)
    redis_.ask({"HGETALL", key_of(day)}, std::bind_front(&SpendSync::take, this, day));
}

void SpendSync::take(Day day, const redis::Reply& reply) {
  std::vector<SpendCount> counts;
  std::map<std::string, double> in_redis;
  for (std::size_t i = 0; i + 1 < reply.items.size(); i += 2) {
    if (const auto count = count_in(day, reply.items[i], reply.items[i + 1]))
      in_redis[reply.items[i]] = counts.emplace_back(*count).usd;
  }
  dispatcher_.with_spend([&](routing::SpendLedger& ledger) {
    ledger.merge(counts);
    counts = ledger.counts();
  });
  std::erase_if(counts, [&](const SpendCount& count) {
    return count.day != day || count.usd <= in_redis[field_of(count)];
  });
  queue(counts);
}

void SpendSync::queue(std::span<const SpendCount> counts) {
  for (const SpendCount& count : counts) {
    double& usd = queued_[count.day][field_of(count)];
    usd = std::max(usd, count.usd);
  }
}

void SpendSync::send_queued() {
  const auto ignore = [](const redis::Reply& /*reply*/) {};
  for (const auto& [day, fields] : std::exchange(queued_, {})) {
    for (const auto& [field, usd] : fields)
      redis_.ask({"HSET", key_of(day), field, fmt::format("{}", usd)}, ignore);
    redis_.ask({"EXPIRE", key_of(day), std::to_string(spend_is_kept / 1s)}, ignore);
  }
}

}  // namespace tokenpace::gateway
