#pragma once
// The messages between rank 0 and the others. All run one version, so the format need not be
// stable.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loadgen/generator/load.h"
#include "loadgen/runner/benchmark_spec.h"

namespace tokenpace::distributed {

enum class CommandKind : std::uint8_t { prepare, connect, start, end_round, cancel, close, leave };
constexpr std::array<std::string_view, 7> names_of(CommandKind /*tag*/) {
  return {"prepare", "connect", "start", "end_round", "cancel", "close", "leave"};
}

struct RankCommand {
  CommandKind verb = CommandKind::leave;
  std::int64_t result = 0;

  // To prepare.
  std::string conditions;
  std::int64_t prefix = 0, schedule = 0, prompts_used = 0;
  std::int64_t ahead_us = 0;  // how far rank 0's clock is ahead of Redis's

  // To start.
  std::optional<std::int64_t> tasks;
  WallTime at;

  static void fields(auto& self, auto&& visit) {
    visit("verb", self.verb);
    visit("result", self.result);
    visit("conditions", self.conditions);
    visit("prefix", self.prefix);
    visit("schedule", self.schedule);
    visit("prompts_used", self.prompts_used);
    visit("ahead_us", self.ahead_us);
    visit("tasks", self.tasks);
    visit("at", self.at);
  }
};

enum class Topic : std::uint8_t { hello, prepared, connected, polled, goodbye };
constexpr std::array<std::string_view, 5> names_of(Topic /*tag*/) {
  return {"hello", "prepared", "connected", "harvest", "goodbye"};
}

struct Report {
  Topic topic = Topic::goodbye;
  std::int64_t result = 0;

  // In a hello.
  std::string host, terms;
  double round_trip_ms = 0;

  // Once prepared. A failure is the poll result's only record.
  std::optional<std::string> model, region;
  std::optional<double> spent_usd;

  std::string why;  // of a goodbye; empty where it was interrupted
  loadgen::PollResult polled;

  static void fields(auto& self, auto&& visit) {
    visit("topic", self.topic);
    visit("result", self.result);
    visit("host", self.host);
    visit("terms", self.terms);
    visit("round_trip_ms", self.round_trip_ms);
    visit("model", self.model);
    visit("region", self.region);
    visit("spent_usd", self.spent_usd);
    visit("why", self.why);
    visit("in_flight", self.polled.in_flight);
    visit("tasks_begun", self.polled.tasks_begun);
    visit("reach", self.polled.reach);
    visit("held", self.polled.held);
    visit("at_rest", self.polled.at_rest);
    visit("ending", self.polled.ending);
    visit("as_of", self.polled.as_of);
  }
};

std::string to_text(const RankCommand& command);
std::string to_text(const Report& report);
RankCommand command_in(std::string_view text);  // unreadable text is a command to leave
Report report_in(std::string_view text);        // unreadable text is a goodbye

// What the ranks of one run must have in common, and the names of those in which two differ.
std::string terms_of(std::span<const loadgen::BenchmarkSpec> plan, std::optional<double> max_cost);
std::vector<std::string> differing_terms(std::string_view one, std::string_view other);

}  // namespace tokenpace::distributed
