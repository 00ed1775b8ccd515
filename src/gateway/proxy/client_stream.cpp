#include "gateway/proxy/client_stream.h"

namespace tokenpace::gateway {

net::HttpHead head_for_whole_reply(const RequestContext& context) {
  net::HttpHead head = context.request.head;
  const llm::Dialect& dialect = context.dialect;
  if (const auto call =
          dialect.read_path != nullptr ? dialect.read_path(context.address.path) : std::nullopt)
    head.target = std::string(call->base) + dialect.call_path(call->model, false);
  return head;
}

std::string body_for_whole_reply(const RequestContext& context) {
  const std::array<BodyField, 2> whole{
      {{"stream", context.dialect.client.streams_by_default ? "false" : ""},
       {"stream_options", ""}}};
  return with_members(context.body, whole);
}

void break_off(net::Responder& responder, const RequestContext& context, const Problem& problem) {
  // An error in a 200 that is one JSON value would pass for a whole reply.
  const llm::Framing framing = framing_of(context);
  if (framing == llm::Framing::whole || framing == llm::Framing::array) {
    responder.hang_up();
    return;
  }
  responder.chunk(llm::error_event(context.api, problem));
  if (context.operation() != Operation::speech) {
    responder.end(false);
    return;
  }
  // OpenAI's SDKs hand over the events of speech as bytes, and would raise nothing for that one.
  responder.flush(false);
  responder.hang_up();
}

}  // namespace tokenpace::gateway
