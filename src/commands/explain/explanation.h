#pragma once
// The result of `explain`: the parts of the wait, the evidence and the advice.
#include <optional>
#include <string>
#include <vector>

#include "commands/explain/attribution.h"
#include "commands/explain/tail_drivers.h"

namespace tokenpace::explain {

struct RouteLine {
  std::string line, note;
};

struct Advice {
  std::string code, title;
  std::optional<double> saved_ms;  // off the mean; absent where only a test can tell
  Basis basis = Basis::inferred;
  std::string evidence, apply;
  std::optional<double> tail_saved_ms;
  std::string when;                 // empty where it applies to the requests as measured
  bool urgent = false;              // it goes first, whatever it saves
  bool after_first_output = false;  // it shortens the reply, not the wait
  std::vector<RouteLine> route;     // how the gateway does it
};

struct LoadStep {
  std::int64_t concurrency = 1, requests = 0, failed = 0;
  std::optional<double> wait_ms;
  double queue_ms = 0;
  bool strained = false;
};

struct Explanation {
  Conditions conditions;
  double percent = 95;
  Split mean, tail;
  double input_tokens = 0, cached_tokens = 0, output_tokens = 0;  // means
  double reasoning_tokens = 0, cap_wait_ms = 0;
  double failed_share = 0, idle_failed_share = 0;
  bool buffered = false, whole_tool_calls = false;
  std::optional<double> generation_ms;
  std::optional<stats::LengthCurve> curve;
  std::optional<double> prefill_us_per_token;
  double round_trip_ms = 0;

  // Of prompts that a gateway saw repeat an earlier one, but only after a change.
  struct PrefixBreak {
    std::string commonest;
    double share = 0;
  };
  std::optional<PrefixBreak> prefix_break;

  // What the other phases of an experiment showed.
  struct WarmPrefix {
    double cold_ms = 0, warm_ms = 0;
    bool hits = false;
  };
  std::optional<WarmPrefix> warm_prefix;
  std::optional<double> new_connection_ms, proxy_ms, first_request_extra_ms;
  std::vector<LoadStep> steps;

  std::vector<TailDriver> drivers;
  std::vector<Advice> advice;
  std::vector<std::string> limits;    // what could not be separated
  std::vector<std::int64_t> results;  // those whose requests were split
};

// Of an experiment, the phases at the user's own conditions are split. Of any other run, the
// slowest result is, and the others help. Nothing where no such request succeeded.
std::optional<Explanation> explain_wait(std::span<const Phase> phases, double percent);

}  // namespace tokenpace::explain
