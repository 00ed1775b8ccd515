#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "call/reply_reader.h"
#include "core/record.h"
#include "net/exchange.h"

namespace tokenpace {

// What all the calls of one measurement share.
struct CallSettings {
  Duration timeout = 120s;
  std::optional<Duration> silence_timeout;
  std::vector<std::string> secrets;
  Epoch epoch;
};

// One timed request at a time, each ending in exactly one Record. The record's `model` is the one
// that the reply named; what identifies the request (id, target and so on) is left to the caller.
class Call : net::Exchange::Listener {
 public:
  // It must not start the next request before it returns.
  using Callback = std::function<void(Record record, Instant ended_at)>;

  Call(net::Pool& pool, const CallSettings& settings, Callback on_done);

  void start(std::string request, Instant scheduled_at);
  void cancel();

  [[nodiscard]] bool active() const { return active_; }
  [[nodiscard]] bool saw_reasoning() const { return reader_.clock().saw_reasoning(); }

 private:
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
  Instant scheduled_at_;
  Instant heard_at_;
  bool active_ = false;
  bool replied_ = false;
  bool relaxed_ = false;
  bool concluded_ = false;
};

}  // namespace tokenpace
