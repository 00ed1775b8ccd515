#pragma once
// The result of `explain`: the parts of the wait, the evidence and the advice.
#include <map>
#include <optional>
#include <set>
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
  bool elsewhere = false;           // its saving is of other requests than those that were split
  std::string stage;                // that it is about, in a turn
  std::optional<double> share, tail_share;  // of the tasks, and of the slowest, that it applies to
};

struct LoadStep {
  std::int64_t concurrency = 1, requests = 0, failed = 0;
  std::optional<double> wait_ms;
  double queue_ms = 0;
  bool strained = false;
};

// The parts of one stage's time on the critical path.
struct StageParts {
  std::string name, api;
  Split mean, tail;
};

// The same for a stage that is no call, by the spans that count under its name.
constexpr std::string_view own_time = "(its own time)";
struct StageSpans {
  struct Time {
    std::string name;
    double mean_ms = 0, tail_ms = 0;
  };
  std::string name;
  std::vector<Time> times;  // the largest first
};

// Why those that were timed may not stand for them all. One that timed out is unfinished too.
enum class Bias : std::uint8_t { none, unfinished_tail, unfinished, sampled };
constexpr std::array<std::string_view, 4> names_of(Bias /*tag*/) {
  return {"none", "unfinished_tail", "unfinished", "sampled"};
}

struct StageBlame {
  results::StageShares shares;
  std::vector<std::string> for_the_mean, for_the_tail;  // see stages.h
  std::vector<StageParts> parts;                        // of those that are calls
  std::map<std::string, std::int64_t> failed;           // turns, by the stage that failed
  std::vector<StageSpans> spans;
  std::set<std::string> wrappers;  // those whose time is only what their inner spans leave
  std::int64_t unfinished = 0;

  // Is it the first for the mean or the tail, or the mean's nearest rival?
  [[nodiscard]] bool looks_into(const std::string& stage) const;
};

struct Explanation {
  Conditions conditions;
  std::string label;                                // of a group of tasks
  std::vector<std::pair<std::string, Value>> keys;  // its values of --by
  double percent = 95;
  Split mean, tail;
  std::optional<StageBlame> stages;  // of turns or tasks, whose parts are summed over them
  std::int64_t timed_out = 0;
  Bias bias = Bias::none;
  bool of_a_stage = false;
  double input_size = 0, cached_tokens = 0, output_tokens = 0;  // means
  double reasoning_tokens = 0, cap_wait_ms = 0;
  double failed_share = 0, idle_failed_share = 0;
  bool buffered = false, whole_tool_calls = false;
  std::optional<double> generation_ms;
  std::optional<stats::LengthCurve> curve;
  std::optional<double> prefill_us_per_unit;  // of input_size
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

  // A replay's calls have the stages of the tasks that they end.
  [[nodiscard]] bool of_tasks() const {
    return conditions.operation() == Operation::task || (stages && conditions.generates());
  }
  [[nodiscard]] std::string noun() const;  // of what was waited for
  [[nodiscard]] bool knows_tail() const { return bias == Bias::none; }
  [[nodiscard]] bool knows_mean() const { return bias <= Bias::unfinished_tail; }
  [[nodiscard]] std::vector<std::string> blamed_for_the_mean() const {
    return stages && knows_mean() ? stages->for_the_mean : std::vector<std::string>{};
  }
};

// A group of tasks that is only listed.
struct OtherGroup {
  std::string label, kind;
  std::int64_t tasks = 0;
  std::optional<double> mean_ms;
  bool has_stages = false;
};

// Of an experiment, the phases at the user's own conditions are split. Of any other run, the
// slowest result is, and the others help. Nothing where no such request succeeded.
std::optional<Explanation> explain_wait(std::vector<Phase> phases, double percent);

// The same for these of the phases, which have waits, with no regard to any stages in them.
Explanation explain_calls(std::span<const Phase> phases, const std::vector<const Phase*>& focus,
                          double percent);

}  // namespace tokenpace::explain
