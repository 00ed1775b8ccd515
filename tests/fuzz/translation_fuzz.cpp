// Requests and replies from one API to another. What is JSON going in must be JSON coming out.
#include "base/text.h"
#include "support/fuzzing.h"
#include "support/translation.h"

namespace tokenpace::fuzz {
namespace {

using namespace llm;
using namespace translate;

void check_texts_arrive(const CanonicalRequest& ask, const std::string& body) {
  for (const Turn& turn : ask.turns) {
    for (const Part& part : turn.parts) {
      if (part.kind == Part::Kind::text &&
          !trim(JsonSpan('"' + std::string(part.text) + '"').text()).empty())
        require(contains(body, part.text), "each text of a conversation arrives", body);
    }
  }
}

template <Api from>
void check_request(std::string_view input) {
  const JsonObject body = scan_object(input);
  if (!body) return;
  const bool older = input.size() % 2 == 0;
  if (const auto clean = dialect_of(from).client.without_foreign_reasoning) {
    const std::string cleaned = clean(body, older).value_or("{}");
    require(is_json(cleaned, Strings::unchecked), "a request less its reasoning is JSON", cleaned);
  }
  for (const auto& [client, api] : test::translated_pairs()) {
    if (client != from) continue;
    const Destination to{.api = api,
                         .model = "model",
                         .provider = older ? "openai" : "deepseek",
                         .quirks = {.modern_cap = !older, .older_thinking = older},
                         .hosted = older};
    const Translated made = translate_request(from, body, to);
    require(made.body.empty() != made.refused.empty(), "there is a body or a refusal");
    if (made.body.empty()) continue;
    require(is_json(made.body, is_json(input) ? Strings::checked : Strings::unchecked),
            "a translated request is JSON", made.body);
    check_texts_arrive(dialect_of(from).client.read_request(body), made.body);
  }
}

using test::Events;

// What a client would take from a reply.
struct Content {
  std::string text;
  std::int64_t calls = 0;
};

Content content_of(Api api, const Events& events) {
  Content content;
  for (const Piece& block : test::blocks_in(api, events)) {
    if (block.kind == Piece::Kind::text) content.text += block.text;
    if (block.kind == Piece::Kind::call) ++content.calls;
  }
  return content;
}

// As the cache replays it: whole, and from that as a stream.
void check_replay(Api api, const Events& events) {
  const ClientSide& client = dialect_of(api).client;
  if (client.as_whole == nullptr) return;
  const auto whole = client.as_whole(events);
  if (!whole || scan_object(*whole).problem == JsonObject::Problem::too_deep) return;
  require(static_cast<bool>(scan_object(*whole)), "a joined stream is an object", *whole);
  const JsonSpan reply(*whole);
  const std::string stream = client.as_stream(reply, false).value_or("");
  sse::Decoder decoder(stream.size());
  std::string_view rest = stream;
  for (sse::Step step; std::holds_alternative<sse::Event>(step = decoder.next(rest));) {
    const std::string_view data = std::get<sse::Event>(step).data;
    require(data == "[DONE]" || scan_object(data).problem != JsonObject::Problem::malformed,
            "a replayed event is an object", data);
  }
}

void check_translated(Api from, Api to, bool stream, const Events& events) {
  const Events written = test::translated_reply(
      from, to, {.id = "id", .model = "model", .stream = stream, .with_usage = true}, events);
  for (const std::string& event : written) {
    require(is_json(event), "a translated reply is JSON", event);
    if (scan_object(event).problem == JsonObject::Problem::too_deep) return;
  }
  if (written.empty() || dialect_of(to).upstream.reply_reader == nullptr) return;
  const Content sent = content_of(from, events);
  const Content received = content_of(to, written);
  require_same(received.text, sent.text, "the answer arrives as it was sent");
  // Gemini's clients get only whole calls, so one that was cut short is left out.
  const bool may_lack = to == Api::gemini && !contains(written.back(), R"("finishReason":"STOP")");
  require(received.calls == sent.calls || (may_lack && received.calls < sent.calls),
          "each tool call arrives once");
}

// An event on each line.
template <Api from>
void check_reply(std::string_view input) {
  Events events;
  while (!input.empty()) {
    const std::string_view line = take_line(input);
    if (is_json(line) && scan_object(line)) events.emplace_back(line);
  }
  check_replay(from, events);
  for (const auto& [client, target] : test::translated_pairs()) {
    if (target != from) continue;
    for (const bool stream : {true, false}) check_translated(from, client, stream, events);
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"openai_request", check_request<Api::openai_chat>},
          {"responses_request", check_request<Api::openai_responses>},
          {"anthropic_request", check_request<Api::anthropic>},
          {"gemini_request", check_request<Api::gemini>},
          {"ollama_request", check_request<Api::ollama>},
          {"openai_reply", check_reply<Api::openai_chat>},
          {"responses_reply", check_reply<Api::openai_responses>},
          {"anthropic_reply", check_reply<Api::anthropic>},
          {"gemini_reply", check_reply<Api::gemini>}};
}

}  // namespace tokenpace::fuzz
