#pragma once

// The form of the reply that a client expects, and how to end one that has broken.

#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

inline llm::Framing framing_of(const RequestContext& context) {
  return llm::framing_of(context.dialect, context.stream, context.address.query);
}

// The request's head, as it would be if it asked for no stream.
net::HttpHead head_for_whole_reply(const RequestContext& context);
std::string body_for_whole_reply(const RequestContext& context);

// Passes a reply on to its client. A technique overrides what it wants to see or change.
class ForwardingResponder : public net::Responder {
 public:
  explicit ForwardingResponder(net::Responder& client) : client_(client) {}

  void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) override {
    client_.begin(status, lines, length);
  }
  void chunk(std::string_view bytes) override { client_.chunk(bytes); }
  Instant flush(bool stamped) override { return client_.flush(stamped); }
  void end(bool then_close) override { client_.end(then_close); }
  void hang_up() override { client_.hang_up(); }
  [[nodiscard]] std::size_t unsent_bytes() const override { return client_.unsent_bytes(); }

 protected:
  net::Responder& client_;
};

// For a reply whose status has been sent. What came before must end with a whole event.
void break_off(net::Responder& responder, const RequestContext& context, const Problem& problem);

}  // namespace tokenpace::gateway
