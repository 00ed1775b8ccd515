#pragma once
// What an explanation is made from: the successful requests of one target, result by result.
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/record.h"
#include "model/run.h"
#include "model/sharing.h"
#include "results/summary/stage_shares.h"

namespace tokenpace::explain {

constexpr std::int64_t fewest_tokens_for_a_rate = 16;

// Of a request, a whole turn, or one stage of a turn.
struct Wait {
  std::int64_t id = 0;
  WallTime began, ended;
  double ttft_ms = 0, total_ms = 0;
  std::optional<double> ttfo_ms, tpot_ms, rtt_ms;
  double silence_ms = 0;    // before the first sound, and so between ttft_ms and ttfo_ms
  double generated_ms = 0;  // after a stage's first output, until it handed off
  double setup_ms = 0, cap_wait_ms = 0;
  double detour_ms = 0;                                 // spent on a gateway's other attempts
  std::optional<double> queue_ms, prefill_ms, load_ms;  // as the server reported them
  double input_size = 0;                                // see input_size.h
  double cached_tokens = 0, output_tokens = 0;
  std::optional<double> shared_tokens;  // with an earlier prompt, where the record has hashes
  double reasoning_tokens = 0;
  double hidden_tokens = 0;  // of reasoning that was not streamed
  CacheState cache = CacheState::unknown;
  std::int64_t in_flight = 0;
  bool repeated = false;    // its prompt had been sent before
  bool whole = false;       // a long reply came all at once
  bool buffered = false;    // and was no tool call, which many servers send only so
  bool background = false;  // nobody waited for it: it had the batch priority
  bool loaded = false;      // other requests of ours were on the server
  bool rested = false;      // or none had been for a while
  std::shared_ptr<const std::string> stages;  // of a turn
  std::shared_ptr<const std::string> tenant;

  [[nodiscard]] double wait_ms() const { return ttfo_ms.value_or(ttft_ms) + generated_ms; }
};

struct Phase {
  ResultInfo info;
  std::vector<Wait> waits;
  std::int64_t failed = 0;
  std::int64_t timed_out = 0;  // with no output, so their waits were longer than any here
  std::map<std::string, std::int64_t> prefix_breaks;  // how many of the waits had each
  bool of_a_stage = false;

  // Of turns or tasks. These two cover them all, but `waits` and `failed` are of a random sample,
  // which is halved whenever it grows too large.
  std::optional<results::StageShares> shares;
  std::map<std::string, std::int64_t> failed_stages;
  int halvings = 0;
  std::int64_t unfinished = 0;  // tasks, which are in none of the above
  bool first_chunks = false;    // its calls' first tokens are only their first chunks

  [[nodiscard]] std::size_t succeeded() const { return waits.size() << halvings; }
  // Does the wait for a first output leave out the generation of a text?
  [[nodiscard]] bool streams() const {
    return info.conditions.stream || !info.conditions.generates();
  }
  [[nodiscard]] bool is(Purpose purpose) const { return info.conditions.purpose == purpose; }
};

class WaitLog {
 public:
  void add(std::int64_t result, const Record& record);
  void add_shares(std::int64_t result, std::optional<results::StageShares> shares);
  // A phase for each of these results, with its waits in send order.
  [[nodiscard]] std::vector<Phase> phases(const std::vector<ResultInfo>& results) const;

 private:
  void add_turn(std::int64_t result, Wait wait, const Record& record);

  std::map<std::int64_t, Phase> by_result_;
  std::map<std::int64_t, std::size_t> stage_bytes_;
  std::map<std::string, std::shared_ptr<const std::string>> tenants_;
  std::map<std::int64_t, SharingTree> prompts_;
};

}  // namespace tokenpace::explain
