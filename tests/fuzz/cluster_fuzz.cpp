// What ranks and replicas read from Redis and from their launcher. Writing what was read, and
// reading that again, must change nothing.
#include "gateway/cluster/sync_message.h"
#include "loadgen/distributed/launcher.h"
#include "loadgen/distributed/messages.h"
#include "loadgen/distributed/reliable_channel.h"
#include "net/redis/address.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

// Packets, with a | between them.
void check_packets(std::string_view input) {
  distributed::ReliableChannel line;
  for (const char* message : {"a", "b", "c"}) line.send(message);
  std::int64_t delivered = 0;
  Instant at{1h};
  for (const std::string_view text : split(input, '|')) {
    const auto packet = distributed::packet_in(text);
    if (!packet) continue;
    require(distributed::packet_in(to_text(*packet)) == packet, "a packet reads back", text);
    delivered += std::ssize(line.take(*packet, at));
    const auto reply = line.next_packet(at += distributed::ReliableChannel::heartbeat);
    require(reply && reply->received == delivered, "a receipt counts what was delivered");
    require(reply->first + std::ssize(reply->messages) <= 3, "only what was sent is under way");
  }
}

void check_rank_messages(std::string_view input) {
  const std::string command = to_text(distributed::command_in(input));
  require_same(to_text(distributed::command_in(command)), command, "a command reads back");
  const std::string report = to_text(distributed::report_in(input));
  require(is_json(report) && !contains(report, "\n"), "a report is one line of JSON", report);
  require(distributed::report_in(report).polled.records.size() ==
              distributed::report_in(input).polled.records.size(),
          "a report keeps its records", report);
}

void check_sync_message(std::string_view input) {
  const auto sync_message = gateway::sync_message_in(input);
  if (!sync_message) return;
  const std::string text = to_text(*sync_message);
  const auto again = gateway::sync_message_in(text);
  require(again && again->from == sync_message->from &&
              again->resources == sync_message->resources &&
              again->cache.size() == sync_message->cache.size(),
          "a message reads back", text);
}

void check_answer(std::string_view input) {
  const Epoch clock{Instant{1h}, WallTime{20'000 * 24h}};
  const Instant at{2h};
  const auto answer = gateway::answer_in(input, clock, at);
  if (!answer) return;
  require(answer->made_at <= at && !contains_any(answer->target, {"\r", "\n"}),
          "an answer is of the past, and its target fits a header");
  const auto again = gateway::answer_in(gateway::to_text(*answer, clock), clock, at);
  require(again && again->body == answer->body && again->made_at == answer->made_at,
          "an answer reads back");
}

void check_address(std::string_view input) {
  // Loading the system's certificates would take all the time.
  if (contains(lower(input), "s://") && !contains(lower(input), "redis://")) return;
  const Environment none = [](const std::string& /*name*/) { return std::nullopt; };
  const auto address = unless_refused([&] { return redis::parse_address(input, {}, none); });
  if (!address) return;
  require(!contains(address->name(), "@") && address->database >= 0,
          "an address's name holds no credentials", address->name());
}

// NAME=VALUE on each line.
void check_launcher(std::string_view input) {
  const Environment environment = [&](const std::string& name) -> std::optional<std::string> {
    for (const std::string_view line : split(input, '\n')) {
      if (line.starts_with(name + "=")) return std::string(line.substr(name.size() + 1));
    }
    return std::nullopt;
  };
  if (const auto rank = unless_refused([&] { return distributed::rank_from(environment); })) {
    require(rank->index >= 0 && rank->index < rank->count && rank->count <= distributed::most_ranks,
            "a rank is one of its job's");
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"packets", check_packets},           {"rank_messages", check_rank_messages},
          {"sync_message", check_sync_message}, {"answer", check_answer},
          {"address", check_address},           {"launcher", check_launcher}};
}

}  // namespace tokenpace::fuzz
