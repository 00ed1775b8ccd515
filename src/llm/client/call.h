#pragma once
// Sends a request to a model on an event loop, and times its reply.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "llm/client/reply_reader.h"
#include "model/key_command.h"
#include "model/record.h"
#include "net/exchange.h"

namespace tokenpace::llm {

// How far a call has got.
struct CallProgress {
  Instant sent_at;
  std::optional<Instant> last_token_at;
  bool any_output = false;
  bool over = false;
};

// What all the calls of one measurement share.
struct CallSettings {
  Api api = Api::openai_chat;
  bool stream = true;
  Duration timeout = 120s;
  std::optional<Duration> silence_timeout;
  std::vector<std::string> secrets;
  std::shared_ptr<KeyCommand> key_command;  // the target's, if it has one
  Epoch epoch;
  std::function<void(const CallProgress&)> on_progress;  // optional; on the call's own thread
};

// One timed request at a time, each ending in exactly one Record. The record's `model` is the one
// that the reply named; what identifies the request (id, target and so on) is left to the caller.
class Call : net::Exchange::Listener {
 public:
  struct Outcome {
    Record record;
    Instant replied_at, ended_at;
    QuotaReport quota;
    std::string text;  // where it was to be kept
    bool reasoned = false;
  };
  // It must not start the next request before it returns.
  using Callback = std::function<void(Outcome)>;

  Call(net::Pool& pool, const CallSettings& settings, Callback on_done);

  struct Start {
    Instant scheduled_at;
    std::optional<Instant> waiting_since;  // for a concurrency cap: its clock has run since then
    bool keep_text = false;
  };
  void start(std::string request, const Start& start);
  // Records a request that waited and will now never be sent.
  void abandon(const Start& start, Cut why);
  void cancel();

  [[nodiscard]] bool active() const { return active_; }
  [[nodiscard]] CallProgress progress() const;

 private:
  [[nodiscard]] Instant began() const;
  void report_progress() const;
  void set_timer();
  void check_time();
  void finish(std::optional<Cut> cut, Instant ended_at);

  void on_head(const net::HttpHead& head, const Arrival& arrival) override;
  void on_body(std::string_view bytes, const Arrival& arrival) override;
  void on_end(const Arrival& arrival) override;
  void on_fault(net::Fault fault, const std::string& message) override;

  const CallSettings& settings_;
  Callback on_done_;
  net::Exchange exchange_;
  net::Timer timer_;
  ReplyReader reader_;
  Start start_;
  std::shared_ptr<const ApiKey> key_;
  Instant replied_at_;
  Instant heard_at_;
  bool active_ = false;
  bool replied_ = false;
  bool relaxed_ = false;
  bool concluded_ = false;
};

void fill_connection(Record& record, const net::SendTimes& sent);

Status status_of(net::Fault fault, bool replied);

}  // namespace tokenpace::llm
