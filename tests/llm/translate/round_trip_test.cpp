// Takes generated conversations and replies round every pair of APIs that translate.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/text.h"
#include "support/translation.h"

namespace tokenpace::translate::round_trip {
namespace {

using llm::CanonicalRequest;
using llm::dialect_of;
using llm::Finish;
using llm::Part;
using llm::Piece;
using test::Events;

int below(int limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, limit)); }

std::string escaped(std::string_view text) {
  return std::string(JsonSpan(json_string(text)).escaped());
}
std::string unescaped(std::string_view text) {
  return JsonSpan(fmt::format("\"{}\"", text)).text();
}

// It is never blank, since some APIs take no such text.
std::string any_text() {
  std::string text = "a";
  for (int left = below(6); left > 0; --left) {
    text += *rc::gen::element<std::string>("b", " ", "\"", "\\", "\n\n", "\t", "\x01", "é", "😀",
                                           "}", "data: ", "\\u0041");
  }
  return text;
}

// In fragments, as a model streams them.
std::vector<std::string> any_arguments() {
  if (below(4) == 0) return {"{}"};
  return {R"({"z":)", json_string(any_text()), R"(,"a":[1.5,)", "null]}"};
}

std::string tool_name(int number) { return fmt::format("tool_{}", number); }

void add_step(CanonicalRequest& ask, int step) {
  const auto text = [&] { return Part{.text = ask.keep(escaped(any_text()))}; };
  const int calls = below(4);
  if (calls == 0 || below(2) == 0) ask.add(true, {text()});
  std::vector<Part> results;
  for (int call = 0; call < calls; ++call) {
    const std::string_view id = ask.keep(fmt::format("call_{}_{}", step, call));
    ask.add(true, {{.kind = Part::Kind::call,
                    .id = id,
                    .name = ask.tools.at(below(static_cast<int>(ask.tools.size()))).name,
                    .arguments = join(any_arguments(), "")}});
    results.push_back({.kind = Part::Kind::result, .id = id, .content = {text()}});
  }
  ask.add(false, std::move(results));
  if (calls == 0 || below(2) == 0) ask.add(false, {text()});
}

CanonicalRequest any_conversation() {
  CanonicalRequest ask{.output_cap = 16 + below(1'000)};
  if (below(2) == 0) ask.system.push_back({.text = ask.keep(escaped(any_text()))});
  for (int tool = below(3); tool >= 0; --tool) {
    ask.tools.push_back({ask.keep(tool_name(tool)), JsonSpan(ask.keep(json_string(any_text()))),
                         JsonSpan(R"({"type":"object","properties":{"z":{"type":"string"}}})")});
  }
  ask.add(false, {{.text = ask.keep(escaped(any_text()))}});
  if (below(2) == 0)
    ask.add(false,
            {{.kind = Part::Kind::image, .text = "iVBORw0KGgoA", .media_type = "image/png"}});
  for (int step = below(4); step > 0; --step) add_step(ask, step);
  return ask;
}

// What the model would be told. A result names its call by position, since ids may change.
std::string outline(const CanonicalRequest& ask) {
  std::string lines = fmt::format("cap {}\nsystem {}\n", ask.output_cap.value_or(0),
                                  unescaped(llm::joined_text(ask.system)));
  for (const llm::Function& tool : ask.tools)
    lines += fmt::format("tool {} {} {}\n", tool.name, tool.description.text(), tool.schema.raw());
  std::vector<std::string_view> calls;
  for (const llm::Turn& turn : ask.turns) {
    lines += fmt::format("{} {}\n", turn.assistant ? "assistant" : "user",
                         unescaped(llm::joined_text(turn.parts)));
    for (const Part& part : turn.parts) {
      if (part.kind == Part::Kind::call) {
        calls.push_back(part.id);
        lines += fmt::format("call {} {}\n", part.name, part.arguments);
      } else if (part.kind == Part::Kind::result) {
        lines += fmt::format("result {} {}\n", std::ranges::find(calls, part.id) - calls.begin(),
                             unescaped(llm::joined_text(part.content)));
      } else if (part.is_media()) {
        lines += fmt::format("media {} {}\n", part.media_type, part.text);
      }
    }
  }
  return lines;
}

// The gateway writes no request in Ollama's API, so this stands in for its clients.
void write_ollama_turn(JsonWriter& json, const llm::Turn& turn) {
  for (const Part& part : turn.parts) {
    if (part.kind != Part::Kind::result) continue;
    llm::put_text(json.begin_object().text("role", "tool"), "content",
                  llm::joined_text(part.content));
    json.end_object();
  }
  if (turn.parts.back().kind == Part::Kind::result) return;
  llm::put_text(json.begin_object().text("role", turn.assistant ? "assistant" : "user"), "content",
                llm::joined_text(turn.parts));
  json.key(turn.assistant ? "tool_calls" : "images").begin_array();
  for (const Part& part : turn.parts) {
    if (part.is_media()) json.string(part.text);
    if (part.kind == Part::Kind::call)
      json.raw(fmt::format(R"({{"function":{{"name":"{}","arguments":{}}}}})", part.name,
                           part.arguments));
  }
  json.end_array().end_object();
}

std::string body_in(Api api, const CanonicalRequest& ask) {
  if (api != Api::ollama) return dialect_of(api).upstream.write_request(ask, {api, "m"});
  std::string messages;
  JsonWriter json(messages);
  json.begin_array();
  if (!ask.system.empty())
    json.raw(fmt::format(R"({{"role":"system","content":"{}"}})", llm::joined_text(ask.system)));
  for (const llm::Turn& turn : ask.turns) write_ollama_turn(json, turn);
  json.end_array();
  return fmt::format(R"({{"model":"m","messages":{},"tools":{},"options":{{"num_predict":{}}}}})",
                     messages, JsonSpan(body_in(Api::openai_chat, ask))["tools"].raw(),
                     ask.output_cap.value());
}

TEST(RoundTrip, AConversationReachesEachTargetFromEachClient) {
  EXPECT_TRUE(rc::check([] {
    const CanonicalRequest ask = any_conversation();
    for (const auto& [client, target] : test::translated_pairs()) {
      const std::string body = body_in(client, ask);
      const Translated made = translate_request(client, scan_object(body), {target, "m"});
      RC_LOG() << name_of(client) << " to " << name_of(target) << ": " << made.body << '\n';
      RC_ASSERT(made.refused == "");
      if (const auto read = dialect_of(target).client.read_request)
        RC_ASSERT(outline(read(scan_object(made.body))) == outline(ask));
    }
  }));
}

// The fragments of its calls are interleaved.
std::vector<Piece> any_reply() {
  std::vector<Piece> pieces;
  for (const Piece::Kind kind : {Piece::Kind::thinking, Piece::Kind::text}) {
    for (int left = below(3); left > 0; --left)
      pieces.push_back({.kind = kind, .text = escaped(any_text())});
  }
  std::vector<std::vector<std::string>> calls(below(4));
  for (auto& fragments : calls) fragments = any_arguments();
  for (std::size_t at = 0; at < 4; ++at) {
    for (int call = 0; std::cmp_less(call, calls.size()); ++call) {
      if (at >= calls[call].size()) continue;
      pieces.push_back({.kind = Piece::Kind::call,
                        .text = escaped(calls[call][at]),
                        .call = call,
                        .id = at == 0 ? fmt::format("call_{}", call) : "",
                        .name = at == 0 ? tool_name(call) : ""});
    }
  }
  return pieces;
}

// What a client takes from a reply.
struct Received {
  llm::Delta all;
  llm::ReplyFacts facts;
};

Received received(Api api, const Events& events) {
  Received got;
  for (const std::string& event : events) {
    llm::Delta delta;
    llm::decode(api, {.data = event}, got.facts, delta);
    got.all.text += delta.text;
    got.all.reasoning += delta.reasoning;
    got.all.tool_call += delta.tool_call;
  }
  return got;
}

std::string all_of(const std::vector<Piece>& blocks, Piece::Kind kind) {
  std::string text;
  for (const Piece& block : blocks) {
    if (block.kind == kind) text += block.id + block.name + unescaped(block.text);
  }
  return text;
}

void check_arrival(Api client, const Events& events, const std::vector<Piece>& blocks,
                   const llm::ReplyFacts& usage) {
  const auto [all, facts] = received(client, events);
  RC_ASSERT(all.text == all_of(blocks, Piece::Kind::text));
  RC_ASSERT(all.reasoning == all_of(blocks, Piece::Kind::thinking));
  RC_ASSERT(facts.input_tokens.value() == usage.input_tokens.value());
  RC_ASSERT(facts.output_tokens.value() == usage.output_tokens.value());
  for (const Piece& block : blocks) RC_ASSERT(contains(all.tool_call, block.name));
  if (dialect_of(client).upstream.reply_reader == nullptr) return;
  RC_ASSERT(facts.cached_tokens.value_or(0) == usage.cached_tokens.value());
  RC_ASSERT(all_of(test::blocks_in(client, events), Piece::Kind::call) ==
            all_of(blocks, Piece::Kind::call));
}

TEST(RoundTrip, AReplyReachesEachClientFromEachTarget) {
  EXPECT_TRUE(rc::check([](bool target_streams, bool client_streams) {
    const std::vector<Piece> pieces = any_reply();
    std::vector<Piece> blocks;
    for (const Piece& piece : pieces) llm::gather(blocks, piece);
    const bool called = !blocks.empty() && blocks.back().kind == Piece::Kind::call;
    const llm::ReplyFacts usage{.input_tokens = 100 + below(100),
                                .cached_tokens = below(100),
                                .output_tokens = 10 + below(100),
                                .reasoning_tokens = below(10)};
    for (const auto& [client, target] : test::translated_pairs()) {
      const auto make_writer = dialect_of(target).client.reply_writer;
      if (make_writer == nullptr) continue;
      llm::Envelope envelope{.id = "r", .model = "m", .stream = target_streams, .with_usage = true};
      // Gemini's clients get reasoning only if they ask for it.
      envelope.echoes = R"({"generationConfig":{"thinkingConfig":{"includeThoughts":true}}})";
      std::string sent;
      const auto writer = make_writer(envelope, sent);
      for (const Piece& piece : pieces) writer->add(piece, sent);
      writer->end({called ? Finish::calls : Finish::stop, usage, {}}, sent);
      RC_LOG() << name_of(target) << " to " << name_of(client) << '\n';
      envelope.stream = client_streams;
      const Events events = target_streams ? test::events_in(target, sent) : Events{sent};
      check_arrival(client, test::translated_reply(target, client, envelope, events), blocks,
                    usage);
    }
  }));
}

TEST(RoundTrip, EachTokenLeavesWithTheEventThatBroughtIt) {
  const llm::Envelope envelope{
      .stream = true,
      .echoes = R"({"generationConfig":{"thinkingConfig":{"includeThoughts":true}}})"};
  for (const auto& [client, target] : test::translated_pairs()) {
    SCOPED_TRACE(fmt::format("{} to {}", name_of(target), name_of(client)));
    std::vector<Piece> pieces{{Piece::Kind::thinking, "first"},
                              {Piece::Kind::thinking, "second"},
                              {Piece::Kind::text, "third"},
                              {Piece::Kind::text, "fourth"}};
    // These two APIs have no way to send part of a call.
    if (client != Api::gemini && client != Api::ollama && target != Api::gemini) {
      pieces.push_back({.kind = Piece::Kind::call, .text = R"({\"a\":[)", .id = "c", .name = "f"});
      pieces.push_back({Piece::Kind::call, "12345"});
    }
    ReplyTranslator translator(target, client, envelope);
    std::string sent;
    const auto writer = dialect_of(target).client.reply_writer(envelope, sent);
    for (const Piece& piece : pieces) {
      writer->add(piece, sent);
      std::string passed_on;
      for (const std::string& event : test::events_in(target, std::exchange(sent, {})))
        translator.read(event, {}, passed_on);
      EXPECT_TRUE(contains(passed_on, piece.text)) << piece.text;
    }
  }
}

}  // namespace
}  // namespace tokenpace::translate::round_trip
