#pragma once
// One pass through a pipeline's stages, timed as one call.

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "loadgen/pipeline/sentences.h"
#include "loadgen/pipeline/turn_data.h"
#include "loadgen/pipeline/turn_record.h"

namespace tokenpace::pipeline {

// Start::input is the user's, as for TurnData. The request's bytes, unless they are empty, are
// those of the first stage's, made ahead of time.
class Turn : public llm::Call {
 public:
  // `clients` has one for each stage. They and the plan must outlive it.
  Turn(net::Loop& loop, const TurnPlan& plan, std::span<const std::unique_ptr<llm::Client>> clients,
       const llm::CallSettings& settings, Callback on_done);

  void start(std::string request, const Start& start) override;
  void cancel() override;

  [[nodiscard]] bool active() const override { return run_.has_value(); }
  [[nodiscard]] llm::CallProgress progress() const override;

 private:
  // A stage's means of calling, which serves turn after turn.
  struct Caller {
    llm::CallSettings settings;
    std::unique_ptr<llm::Call> call;
    std::optional<std::size_t> open;  // its place among the turn's calls
    std::optional<Instant> concluded_at;
    std::shared_ptr<const Chat> input;
  };

  // All that belongs to one turn.
  struct Run {
    Start start;
    TurnData data;
    Instant sent_at;
    std::vector<StageCall> calls;
    std::size_t step = 0;
    SentenceSplitter sentences;
    audio::Playback playback;
    std::size_t streamed_bytes = 0;  // of the answer, into `sentences`
    std::int64_t speech_calls = 0;
    Instant sentence_at;  // since when one has been waiting
    llm::CallProgress progress;
    llm::QuotaReport quota;
    std::optional<std::size_t> failed;
    std::optional<llm::Cut> cut;
    bool ending = false;
  };

  [[nodiscard]] Instant began() const { return run_->start.waiting_since.value_or(run_->sent_at); }
  [[nodiscard]] bool feeds_speech(std::size_t place) const;
  [[nodiscard]] bool any_open() const;
  [[nodiscard]] std::optional<Instant> step_handed_off_at() const;

  void begin_step(Instant due, std::string first_request = {});
  void send(std::size_t place, Chat input, Instant due, std::string request = {});
  void advance();
  bool speak();

  void on_progress(std::size_t place, const llm::CallProgress& progress);
  void on_answer(std::size_t place, std::string_view text, Instant at);
  void on_call_end(std::size_t place, Outcome outcome);
  void time_call(StageCall& call, const Caller& caller, const Outcome& outcome) const;
  void time_out();
  void finish();

  net::Loop& loop_;
  const TurnPlan& plan_;
  std::deque<Caller> callers_;
  // No call may be started or cancelled from another's callback, so each of those only sets
  // `next_`.
  net::Timer next_, deadline_;
  Random salts_{fresh_seed()};
  std::optional<Run> run_;
};

}  // namespace tokenpace::pipeline
