#include "commands/tokens/token_count.h"

#include <fmt/format.h>

#include <algorithm>

#include "llm/client/probe.h"
#include "llm/dialect/dialect.h"
#include "llm/dialect/server_error.h"
#include "llm/dialect/vertex.h"
#include "loadgen/runner/discovery.h"

namespace tokenpace::tokens {
namespace {

class Counter {
 public:
  Counter(loadgen::TargetState& target_state, const Chat& chat, llm::Probe& probe)
      : target_(target_state.target), chat_(chat), probe_(probe) {}

  std::optional<TokenCount> count() {
    // OpenAI counts only in its Responses API.
    const bool has_own = llm::dialect_of(target_.api).count_request != nullptr;
    const Target asked =
        in_api(!has_own && target_.provider == "openai" ? Api::openai_responses : target_.api);
    const llm::Dialect& dialect = llm::dialect_of(asked.api);
    if (dialect.count_request != nullptr) {
      const llm::CountRequest request =
          llm::vertex::fitted(dialect.count_request(asked, dialect.body(asked, chat_)), asked);
      if (auto counted = ask(request.path, request.body, request.member)) return counted;
    }
    const bool may_be_an_engine =
        !target_.provider && dialect.family == Api::openai_chat && dialect.engine.empty();
    return may_be_an_engine ? count_on_an_engine() : std::nullopt;
  }

  std::optional<std::string> refusal;  // the first that was more than an unknown path

 private:
  [[nodiscard]] Target in_api(Api api) const {
    Target target = target_;
    target.api = api;
    return target;
  }

  Json post(const std::string& path, const std::string& body) {
    const llm::Probe::Page page = probe_.get(
        {.method = "POST", .path = path, .headers = llm::request_headers(target_), .body = body},
        30s);
    if (page.status == 200) return parser_.parse(page.body);
    if (!refusal && page.status != 404 && page.status != 405) {
      refusal = page.status == 0 ? "it did not answer"
                                 : printable(redact(fmt::format("HTTP {}: {}", page.status,
                                                                llm::error_message(page.body)),
                                                    target_.secrets),
                                             300);
    }
    return {};
  }

  std::optional<TokenCount> ask(const std::string& path, const std::string& body,
                                std::string_view member) {
    const Json reply = post(path, body);
    std::optional<std::int64_t> tokens = reply[member].count();
    if (!tokens && reply["tokens"].first()) {
      tokens = 0;
      reply["tokens"].for_each_item([&](Json /*token*/) { ++*tokens; });
    }
    if (tokens.value_or(0) == 0) return std::nullopt;
    return TokenCount{*tokens, path.substr(0, path.find('?'))};
  }

  // llama.cpp applies its template in a step of its own, vLLM takes messages, and SGLang only text.
  std::optional<TokenCount> count_on_an_engine() {
    const std::string base = llm::path_under_base(target_, "");
    const std::string root = base.substr(0, base.rfind("/v1"));
    const Target chat = in_api(Api::openai_chat);
    const std::string messages =
        llm::prompt_body(chat, llm::dialect_of(chat.api).body(chat, chat_));
    std::string body;
    if (const Json rendered = post(root + "/apply-template", messages)["prompt"];
        rendered.is_string()) {
      JsonWriter(body)
          .begin_object()
          .text("content", rendered.text())
          .field("add_special", true)
          .end_object();
      return ask(root + "/tokenize", body, "count");
    }
    if (auto counted = ask(root + "/tokenize", messages, "count")) return counted;
    std::string text;
    for (const Message& message : chat_.messages) text += message.text;
    JsonWriter(body).begin_object().field("model", target_.model).text("prompt", text).end_object();
    auto counted = ask(root + "/v1/tokenize", body, "count");
    if (counted) counted->with_template = false;
    return counted;
  }

  const Target& target_;
  const Chat& chat_;
  llm::Probe& probe_;
  JsonParser parser_;
};

}  // namespace

TokenCount estimate_tokens(const Chat& chat) {
  const auto starts_long_character = [](char c) { return static_cast<unsigned char>(c) >= 0xE0; };
  std::int64_t bytes = loadgen::text_bytes(chat);
  for (const Message& message : chat.messages)
    bytes += std::ranges::count_if(message.text, starts_long_character);
  return {.tokens = (bytes + 3) / 4, .with_template = false};
}

TokenCount count_tokens(loadgen::TargetState& target_state, const Chat& chat,
                        const std::function<bool()>& interrupted) {
  llm::Probe probe(target_state.route, interrupted);
  TokenCount estimate = estimate_tokens(chat);
  const loadgen::Discovery discovery =
      loadgen::discover(probe, target_state.target, target_state.route);
  estimate.why_estimated = discovery.connect_error;
  if (discovery.connect_error) return estimate;
  target_state.target.model = loadgen::choose_model(discovery, target_state.target);
  Counter counter(target_state, chat, probe);
  if (auto counted = counter.count()) return *counted;
  estimate.why_estimated = counter.refusal.value_or("it has no counting endpoint");
  return estimate;
}

}  // namespace tokenpace::tokens
