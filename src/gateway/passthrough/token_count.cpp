#include "gateway/passthrough/token_count.h"

#include <fmt/format.h>

#include "gateway/proxy/responses.h"
#include "llm/dialect/vertex.h"

namespace tokenpace::gateway {

std::variant<Outbound, net::Response> TranslatedCount::begin() {
  const auto to_counter = [this](const JsonObject& body, Outbound& out) {
    Target target{.url = upstream_.target.url, .api = out.api};
    if (const std::string_view model = model_for(context_, upstream_); !model.empty())
      target.model = model;
    const auto count_request = llm::dialect_of(out.api).count_request;
    guessed_path_ = count_request == nullptr;
    // vLLM takes chat messages there.
    llm::CountRequest request =
        guessed_path_ ? llm::CountRequest{upstream_.root + "/tokenize",
                                          llm::prompt_body(target, body.text), "count"}
                      : llm::vertex::fitted(count_request(target, body.text), target);
    member_ = request.member;
    out.path = std::move(request.path);
    out.as_it_comes = true;
    return std::optional(std::move(request.body));
  };
  Outbound outbound =
      outbound_for(context_, upstream_, {.translated = true, .edits = {to_counter}});
  if (!outbound.refused.empty())
    return response_for(context_.api, untranslatable(outbound, upstream_));
  if (guessed_path_ && upstream_.target.hosted) return reply(std::nullopt);
  return outbound;
}

net::Response TranslatedCount::answer(const UpstreamRequest& asked) const {
  const bool has_no_counter = asked.status != 0 && (guessed_path_ || asked.lacks_path());
  const auto counted =
      asked.record.status == Status::ok ? scan_object(asked.output)[member_].count() : std::nullopt;
  if (counted || has_no_counter) return reply(counted);
  return response_for(
      context_.api,
      asked.record.status == Status::ok
          ? Problem{502, "upstream_protocol_error", upstream_.target.name + " gave no count."}
          : problem_of(asked.record),
      asked.retry_after);
}

net::Response TranslatedCount::reply(std::optional<std::int64_t> counted) const {
  const llm::ClientSide& client = context_.dialect.client;
  const std::int64_t tokens =
      counted ? *counted : tokens_in(client.survey(context_.dialect, context_.body, 0).bytes);
  net::Response response = own_page("application/json", client.count_reply(tokens));
  response.headers.push_back({"x-tokenpace-target", upstream_.label});
  response.headers.push_back({"x-tokenpace-applied", counted ? "translate" : "estimate"});
  return response;
}

}  // namespace tokenpace::gateway
