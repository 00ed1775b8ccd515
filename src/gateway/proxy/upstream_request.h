#pragma once

// One request to one upstream: it times the reply, and turns it into what the client would be sent.
// Its owner decides whether that is sent.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gateway/proxy/outbound.h"
#include "gateway/proxy/provider_errors.h"
#include "llm/client/reply_reader.h"
#include "llm/translate/reply.h"

namespace tokenpace::gateway {

class UpstreamRequest final : net::Exchange::Listener {
 public:
  static constexpr std::size_t most_held_bytes = llm::ReplyReader::max_event_bytes;

  // It may cancel or cut the request from any of these calls, but not destroy it.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void list_hot_memory(PrefetchList& /*list*/) const {}  // what on_progress() will use
    virtual void on_progress(UpstreamRequest& upstream_request) = 0;
    // Headers or white space have arrived, ahead of a reply that does not stream.
    virtual void on_keepalive(UpstreamRequest& /*upstream_request*/) {}
    virtual void on_done(UpstreamRequest& upstream_request) = 0;
  };

  // With no request in `outbound`, it is a placeholder for one that is sent later.
  UpstreamRequest(Owner& owner, const RequestContext& context, const Upstream& upstream,
                  Outbound&& outbound);

  void cut(llm::Cut why);  // ends it without a call to its owner
  void pause(bool paused) { exchange_->pause(paused); }

  [[nodiscard]] const Upstream& upstream() const { return upstream_; }
  [[nodiscard]] const Outbound& outbound() const { return outbound_; }
  // Or else the model: servers say both in the same way.
  [[nodiscard]] bool lacks_path() const { return status == 404 || status == 405 || status == 501; }
  [[nodiscard]] std::string_view refusal() const { return held_; }  // the target's own body
  [[nodiscard]] bool done() const { return done_; }
  [[nodiscard]] bool flowing() const { return flowing_; }  // its output can be sent as it comes
  [[nodiscard]] bool in_events() const { return flowing_ && !opaque_ && !reader_.in_audio(); }
  [[nodiscard]] bool has_token() const { return opaque_ ? flowing_ : reader_.clock().any_token(); }
  [[nodiscard]] bool reports_error() const { return reader_.facts().error.has_value(); }
  [[nodiscard]] bool announced_reasoning() const { return reader_.facts().reasons_unseen; }
  // It has said that it is thinking, or that it runs a tool.
  [[nodiscard]] bool may_pause() const {
    return announced_reasoning() || reader_.facts().in_server_tool ||
           reader_.clock().saw_reasoning();
  }
  [[nodiscard]] Instant last_token_at() const {
    return opaque_ ? heard_at_ : reader_.clock().last_token_at();
  }

  // For the client. The owner takes from `output` what it sends.
  int status = 0;
  std::string lines, output;
  std::optional<std::uint64_t> length;
  std::optional<std::string> request_id;  // the target's, where `lines` make it the request's

  std::optional<std::int64_t> cached_at_side;  // stands in for the target's own count

  // Valid once it is done.
  Record record;
  std::optional<Duration> retry_after;
  std::optional<ErrorCause> error_cause;  // where the target refused it
  std::optional<Problem> problem;         // the reply is broken, and does not say so itself

 private:
  void list_hot_memory(PrefetchList& list) const override;
  void on_head(const net::HttpHead& head, const Arrival& arrival) override;
  void on_body(std::string_view bytes, const Arrival& arrival) override;
  void on_lull() override;
  void on_end(const Arrival& arrival) override;
  void on_fault(net::Fault fault, const std::string& message) override;

  [[nodiscard]] bool accepted() const { return status / 100 == 2; }
  [[nodiscard]] bool reserve_for(std::size_t more_bytes);
  void mask_output(std::size_t from, bool of_an_error = false);
  [[nodiscard]] std::string without_secrets(std::string_view text) const;
  void pass_events(std::string_view bytes);
  void pass(std::string_view bytes);
  [[nodiscard]] llm::ReplyFacts facts_to_tell() const;
  void conclude(const std::optional<llm::Cut>& cut);
  void fill_record(const std::optional<llm::Cut>& cut);
  void time_as_a_whole();
  void finish_refusal();
  void finish_translation();
  void finish_reply(bool was_cut);

  Owner& owner_;
  const RequestContext& context_;
  const Upstream& upstream_;
  Outbound outbound_;
  std::unique_ptr<translate::ReplyTranslator> translator_;
  std::optional<llm::ArrayFramer> array_;  // for a translated stream
  llm::ReplyReader reader_;
  std::unique_ptr<Transport::Exchange> exchange_;
  std::string held_;  // part of an event, or a reply that does not stream
  net::Reservation memory_, unsent_request_;
  std::size_t unpassed_bytes_ = 0, most_unpassed_bytes_ = 0;
  Instant heard_at_;
  bool opaque_;               // it is not read, only passed on
  bool has_content_ = false;  // more than white space
  bool compressed_ = false, flowing_ = false, done_ = false;
};

Problem problem_of(const Record& record);  // for a failed record

}  // namespace tokenpace::gateway
