#pragma once
// What an explanation is made from: the successful requests of one target, result by result.
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/run.h"

namespace tokenpace::explain {

struct Wait {
  WallTime began, ended;
  double ttft_ms = 0, total_ms = 0;
  std::optional<double> ttfo_ms, tpot_ms, rtt_ms;
  double setup_ms = 0, cap_wait_ms = 0;
  double detour_ms = 0;                                 // spent on a gateway's other attempts
  std::optional<double> queue_ms, prefill_ms, load_ms;  // as the server reported them
  double input_tokens = 0, cached_tokens = 0, output_tokens = 0;
  double reasoning_tokens = 0;
  double hidden_tokens = 0;  // of reasoning that was not streamed
  CacheState cache = CacheState::unknown;
  std::int64_t in_flight = 0;
  bool whole = false;       // a long reply came all at once
  bool buffered = false;    // and was no tool call, which many servers send only so
  bool background = false;  // nobody waited for it: it had the batch priority
  bool loaded = false;      // other requests of ours were on the server
  bool rested = false;      // or none had been for a while

  [[nodiscard]] double wait_ms() const { return ttfo_ms.value_or(ttft_ms); }
};

struct Phase {
  ResultInfo info;
  std::vector<Wait> waits;
  std::int64_t failed = 0;
  std::map<std::string, std::int64_t> prefix_breaks;  // how many of the waits had each

  [[nodiscard]] bool is(Purpose purpose) const { return info.conditions.purpose == purpose; }
};

class WaitLog {
 public:
  void add(std::int64_t result, const Record& record);
  // A phase for each of these results, with its waits in send order.
  [[nodiscard]] std::vector<Phase> phases(const std::vector<ResultInfo>& results) const;

 private:
  std::map<std::int64_t, Phase> by_result_;
};

}  // namespace tokenpace::explain
