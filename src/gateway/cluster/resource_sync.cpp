#include "gateway/cluster/resource_sync.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::gateway {
namespace {

constexpr std::string_view ids_key = "tokenpace:ids";
constexpr std::size_t members_read_at_a_time = 5'000, members_sent_at_a_time = 500;

}  // namespace

std::string to_text(const Resource& resource) {
  return fmt::format("{:x}:{:x}:{:x}:{:x}:{:d}", resource.id, resource.owner, resource.target,
                     resource.created_us, resource.lasting);
}

std::optional<Resource> resource_in(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  std::array<std::uint64_t, 5> numbers{};
  if (parts.size() < numbers.size()) return std::nullopt;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto number = parse_as<std::uint64_t>(parts[i], 16);
    if (!number) return std::nullopt;
    numbers.at(i) = *number;
  }
  if (!std::in_range<std::int64_t>(numbers[3])) return std::nullopt;
  return Resource{numbers[0], numbers[1], numbers[2], static_cast<std::int64_t>(numbers[3]),
                  numbers[4] != 0};
}

void ResourceSync::reconcile(std::function<void()> on_read) {
  on_read_ = std::move(on_read);
  in_redis_.clear();
  read_from(0);
}

void ResourceSync::read_from(std::int64_t created_us) {
  const auto take = [this, created_us](const redis::Reply& reply) {
    std::vector<Resource> found;
    for (const std::string& member : reply.items) {
      in_redis_.push_back(hash_of(member));
      if (const auto resource = resource_in(member)) found.push_back(*resource);
    }
    const ResourceChanges changes = table_.add(found);
    on_change_(changes);
    send({.removed = changes.removed});
    if (found.size() == members_read_at_a_time && found.back().created_us > created_us) {
      read_from(found.back().created_us);
      return;
    }
    std::vector<std::uint64_t> members = std::exchange(in_redis_, {});
    std::ranges::sort(members);
    queued_ = table_.all();
    std::erase_if(queued_, [&](const Resource& each) {
      return std::ranges::binary_search(members, hash_of(to_text(each)));
    });
    std::ranges::sort(queued_, {}, &Resource::created_us);
    on_read_();
  };
  redis_.ask({"ZRANGEBYSCORE", ids_key, std::to_string(created_us), "+inf", "LIMIT", "0",
              std::to_string(members_read_at_a_time)},
             take);
}

std::vector<Resource> ResourceSync::send_some_queued() {
  const auto count = static_cast<std::ptrdiff_t>(std::min(queued_.size(), members_sent_at_a_time));
  ResourceChanges some{.added = {queued_.end() - count, queued_.end()}};
  queued_.erase(queued_.end() - count, queued_.end());
  if (queued_.empty()) queued_.shrink_to_fit();
  send(some);
  return std::move(some.added);
}

void ResourceSync::send(const ResourceChanges& changes) {
  const auto ignore = [](const redis::Reply& /*reply*/) {};
  for (const Resource& each : changes.added)
    redis_.ask({"ZADD", ids_key, std::to_string(each.created_us), to_text(each)}, ignore);
  for (const Resource& each : changes.removed) redis_.ask({"ZREM", ids_key, to_text(each)}, ignore);
}

void ResourceSync::receive(std::span<const Resource> others) {
  if (!others.empty()) on_change_(table_.add(others));
}

}  // namespace tokenpace::gateway
