// Events, lines, think tags, HTTP/1.1 and WebSocket messages must be the same wherever the input is
// split. Speech that the gateway relays must be timed, whatever it holds.
#include <fmt/format.h>

#include "base/text.h"
#include "llm/client/reply_reader.h"
#include "llm/dialect/json_array.h"
#include "llm/dialect/ndjson.h"
#include "llm/dialect/sse.h"
#include "llm/dialect/think_tags.h"
#include "net/http_parser.h"
#include "net/websocket_frames.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

using net::HttpParser;

constexpr std::size_t tight_limit = 40, ample_limit = 1U << 20U;
constexpr std::string_view same_when_split = "the same is read wherever the input is split";

std::string entry_for(const sse::Event& event) {
  return fmt::format("{}:{} {}:{}\n", event.type.size(), event.type, event.data.size(), event.data);
}

template <class Decoder>
std::string events_in(const Pieces& pieces, std::size_t limit) {
  Decoder decoder(limit);
  std::string log;
  for (const auto& piece : pieces) {
    std::string_view rest = view_of(piece);
    sse::Step step;
    while (std::holds_alternative<sse::Event>(step = decoder.next(rest))) {
      const sse::Event& event = std::get<sse::Event>(step);
      require(event.data.size() <= limit, "no event is over the limit");
      log += entry_for(event);
    }
    if (std::holds_alternative<sse::TooLarge>(step)) return log + "too large";
    require(rest.empty(), "a decoder that needs more has used what it had");
  }
  if constexpr (std::is_same_v<Decoder, json_array::Decoder>) {
    log += fmt::format("{} {}", decoder.pending_bytes(), decoder.closed());
  } else {
    const bool partial = decoder.has_partial_event();
    if (const sse::Step last = decoder.finish(); std::holds_alternative<sse::Event>(last)) {
      require(partial, "an event that only the end completes was known to be partial");
      log += entry_for(std::get<sse::Event>(last));
    }
  }
  if constexpr (std::is_same_v<Decoder, sse::Decoder>) log += decoder.stray_text();
  return log;
}

template <class Decoder>
void check_splits(std::string_view input) {
  const Pieces pieces = cut_up(input);
  for (const std::size_t limit : {tight_limit, ample_limit}) {
    require_same(events_in<Decoder>(uncut(input), limit), events_in<Decoder>(pieces, limit),
                 same_when_split);
  }
}

void check_ndjson(std::string_view input) {
  check_splits<ndjson::Decoder>(input);
  std::string lines;
  for (std::string_view rest = input; !rest.empty();) {
    if (const std::string_view line = take_line(rest); !trim(line).empty())
      lines += entry_for({.data = line});
  }
  require_same(events_in<ndjson::Decoder>(uncut(input), ample_limit), lines,
               "the events are the lines that are not blank");
}

llm::ThinkTags::Finding tags_in(const Pieces& pieces) {
  llm::ThinkTags tags;
  llm::ThinkTags::Finding all;
  for (const auto& piece : pieces) {
    const llm::ThinkTags::Finding found = tags.read(view_of(piece));
    if (found.reasoning) all = found;
    all.answer = all.answer || found.answer;
  }
  return all;
}

void check_think_tags(std::string_view input) {
  const llm::ThinkTags::Finding whole = tags_in(uncut(input));
  const llm::ThinkTags::Finding cut = tags_in(cut_up(input));
  require(whole.reasoning == cut.reasoning && whole.answer == cut.answer, same_when_split);
}

struct Transcript final : HttpParser::Listener {
  std::string head, body;
  std::optional<std::uint64_t> length;

  void on_head(net::HttpHead& given) override {
    require(head.empty(), "a message has one head");
    head =
        fmt::format("{} {} {} {}\n", given.status, given.method, given.target, given.old_version);
    length = given.content_length;
    for (const Header& header : given.headers) {
      require(!contains_any(header.name + header.value, {"\r", "\n"}), "a header is one line");
      head += fmt::format("{}: {}\n", header.name, header.value);
    }
  }

  void on_body(std::string_view bytes) override {
    require(!head.empty(), "the head comes before the body");
    body += bytes;
    require(!length || body.size() <= length, "a body is no longer than was announced");
  }
};

// How soon a broken message is known to be one does depend on the split.
std::string message_in(const Pieces& pieces, HttpParser::Kind kind, bool answers_head) {
  using Progress = HttpParser::Progress;
  Transcript transcript;
  HttpParser parser(kind, transcript);
  parser.reset(answers_head);
  Progress progress = Progress::incomplete;
  std::size_t fed = 0;
  while (fed < pieces.size() && progress == Progress::incomplete)
    progress = parser.feed(view_of(pieces[fed++]));
  if (progress == Progress::incomplete) progress = parser.finish();
  require(parser.error().empty() == (progress != Progress::malformed), "a refusal has a reason");
  if (progress != Progress::complete) return "no whole message";
  const bool reusable = parser.reusable() && fed == pieces.size();
  return fmt::format("{}\n{}\nreusable: {}", transcript.head, transcript.body, reusable);
}

template <HttpParser::Kind kind, bool answers_head = false>
void check_http(std::string_view input) {
  require_same(message_in(uncut(input), kind, answers_head),
               message_in(cut_up(input), kind, answers_head), same_when_split);
}

std::string frames_in(const Pieces& pieces, net::Role reader, std::size_t limit) {
  net::FrameDecoder decoder(reader, limit);
  std::string log;
  for (const auto& piece : pieces) {
    decoder.feed(view_of(piece));
    while (const auto item = decoder.next()) {
      require(item->opcode >= net::Opcode::close || item->data.size() <= limit,
              "no message is over the limit");
      log += fmt::format("{} {} {}:{}\n", static_cast<int>(item->opcode), item->code,
                         item->data.size(), item->data);
    }
    require(decoder.held_bytes() <= limit, "no more than the limit is held");
  }
  return log;
}

void check_websocket(std::string_view input) {
  for (const net::Role reader : {net::Role::client, net::Role::server}) {
    for (const std::size_t limit : {tight_limit, ample_limit}) {
      require_same(frames_in(uncut(input), reader, limit), frames_in(cut_up(input), reader, limit),
                   same_when_split);
    }
  }
  std::string wire;
  net::append_frame(wire, net::Role::client, net::Opcode::binary, input);
  require_same(frames_in(uncut(wire), net::Role::server, input.size()),
               fmt::format("2 0 {}:{}\n", input.size(), input), "a masked frame is read back");
}

// Speech for a client of the gateway. Each "#" begins a frame of MP3, which a seed could not spell.
void check_relayed_speech(std::string_view input) {
  const std::string sound = replaced(std::string(input), "#", "\xFF\xF3\x14\xC4");
  llm::ReplyReader reader({.api = Api::openai_speech, .relayed = llm::Relayed{}});
  reader.read_head(200, {});
  for (const auto& piece : cut_up(sound)) reader.read_body(view_of(piece), Arrival::exactly({}));
  reader.read_end();
  Record record;
  reader.fill(record, {});
  require(input.empty() || (record.status == Status::ok && record.total_ms),
          "any bytes are passed on, and timed to the last");
  require(record.untimed != true || (!record.ttfo_ms && !record.stall_ms),
          "what was not decoded has no figures of sound");
}

}  // namespace

std::vector<Check> checks() {
  return {{"sse", check_splits<sse::Decoder>},
          {"ndjson", check_ndjson},
          {"array", check_splits<json_array::Decoder>},
          {"think", check_think_tags},
          {"request", check_http<HttpParser::Kind::request>},
          {"response", check_http<HttpParser::Kind::response>},
          {"response_to_head", check_http<HttpParser::Kind::response, true>},
          {"upgrade", check_http<HttpParser::Kind::upgrade_response>},
          {"websocket", check_websocket},
          {"relayed_speech", check_relayed_speech}};
}

}  // namespace tokenpace::fuzz
