// Requests and replies from one API to another. What is JSON going in must be JSON coming out.
#include "base/text.h"
#include "llm/dialect/dialect.h"
#include "llm/translate/reply.h"
#include "llm/translate/request.h"
#include "support/fuzzing.h"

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
  for (const Api api : {Api::openai_chat, Api::anthropic, Api::gemini}) {
    if (api == from) continue;
    const Destination to{.api = api,
                         .model = "model",
                         .provider = older ? "openai" : "deepseek",
                         .quirks = {.modern_cap = !older, .older_thinking = older}};
    const Translated made = translate_request(from, body, to);
    require(made.body.empty() != made.refused.empty(), "there is a body or a refusal");
    if (made.body.empty()) continue;
    require(is_json(made.body, is_json(input) ? Strings::checked : Strings::unchecked),
            "a translated request is JSON", made.body);
    check_texts_arrive(dialect_of(from).client.read_request(body), made.body);
  }
}

using Events = std::vector<std::string>;

// What a client would take from a reply.
struct Content {
  std::string text;
  std::int64_t calls = 0;
};

Content content_of(Api api, const Events& events) {
  const auto reader = dialect_of(api).upstream.reply_reader();
  Content content;
  for (const std::string& event : events) {
    for (const Piece& piece : reader->read(scan_object(event))) {
      if (piece.kind == Piece::Kind::text) content.text += piece.text;
    }
  }
  content.calls = reader->calls();
  return content;
}

Events translated(Api from, Api to, bool stream, const Events& events) {
  ReplyTranslator translator(from, to,
                             {.id = "id", .model = "model", .stream = stream, .with_usage = true});
  llm::ReplyFacts facts;
  llm::Delta delta;
  std::string out;
  for (const std::string& event : events) {
    llm::decode(from, {.data = event}, facts, delta);
    translator.read(event, facts, out);
  }
  translator.end(facts, {.input = 5, .output = 3}, out);
  if (!stream) return {out};

  Events written;
  sse::Decoder decoder(out.size());
  std::string_view rest = out;
  for (sse::Step step; std::holds_alternative<sse::Event>(step = decoder.next(rest));) {
    const std::string_view data = std::get<sse::Event>(step).data;
    if (data != "[DONE]") written.emplace_back(data);
  }
  require(!decoder.has_partial_event() && decoder.stray_text().empty(),
          "a translated stream is whole events", out);
  return written;
}

// As the cache replays it: whole, and from that as a stream.
void check_replay(Api api, const Events& events) {
  const ClientSide& client = dialect_of(api).client;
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

// An event on each line.
template <Api from>
void check_reply(std::string_view input) {
  Events events;
  while (!input.empty()) {
    if (const std::string_view line = take_line(input); is_json(line)) events.emplace_back(line);
  }
  if (from != Api::gemini) check_replay(from, events);
  const Content sent = content_of(from, events);
  for (const Api to : {Api::openai_chat, Api::anthropic}) {
    if (to == from) continue;
    for (const bool stream : {true, false}) {
      const Events written = translated(from, to, stream, events);
      for (const std::string& event : written) {
        require(is_json(event), "a translated reply is JSON", event);
        if (scan_object(event).problem == JsonObject::Problem::too_deep) return;
      }
      const Content received = content_of(to, written);
      require_same(received.text, sent.text, "the answer arrives as it was sent");
      require(received.calls == sent.calls, "each tool call arrives once");
    }
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"openai_request", check_request<Api::openai_chat>},
          {"anthropic_request", check_request<Api::anthropic>},
          {"openai_reply", check_reply<Api::openai_chat>},
          {"anthropic_reply", check_reply<Api::anthropic>},
          {"gemini_reply", check_reply<Api::gemini>}};
}

}  // namespace tokenpace::fuzz
