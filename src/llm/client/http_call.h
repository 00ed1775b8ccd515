#pragma once
// Sends a request to a model over HTTP, and times its reply.

#include "llm/client/call.h"
#include "net/exchange.h"

namespace tokenpace::llm {

class HttpCall : public Call, net::Exchange::Listener {
 public:
  HttpCall(net::Pool& pool, const CallSettings& settings, Callback on_done);

  void start(std::string request, const Start& start) override;
  void cancel() override;

  [[nodiscard]] bool active() const override { return active_; }
  [[nodiscard]] CallProgress progress() const override;

 private:
  [[nodiscard]] Instant began() const;
  void report_progress() const;
  void pass_on_text(Instant at);
  [[nodiscard]] Duration upload_time() const;
  void set_timer();
  void check_time();
  void finish(std::optional<Cut> cut, Instant ended_at);

  void list_hot_memory(PrefetchList& list) const override;
  void on_head(const net::HttpHead& head, const Arrival& arrival) override;
  void on_body(std::string_view bytes, const Arrival& arrival) override;
  void on_end(const Arrival& arrival) override;
  void on_fault(net::Fault fault, const std::string& message) override;

  net::Exchange exchange_;
  net::Timer timer_;
  ReplyReader reader_;
  Start start_;
  std::shared_ptr<const ApiKey> key_;
  Instant replied_at_;
  Instant heard_at_;
  std::size_t request_bytes_ = 0, passed_bytes_ = 0;  // the latter, of the answer
  bool active_ = false;
  bool replied_ = false;
  bool relaxed_ = false;
  bool concluded_ = false;
};

void fill_connection(Record& record, const net::SendTimes& sent);

Status status_of(net::Fault fault, bool replied);

}  // namespace tokenpace::llm
