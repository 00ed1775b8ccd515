#pragma once
// Takes replies from one API to another, for the tests and the fuzzer of translation.

#include <stdexcept>
#include <string>
#include <vector>

#include "llm/dialect/dialect.h"
#include "llm/dialect/ndjson.h"
#include "llm/translate/reply.h"
#include "llm/translate/request.h"

namespace tokenpace::test {

using Events = std::vector<std::string>;  // each one's data; a whole reply is one

struct ApiPair {
  Api client, target;
};

inline std::vector<ApiPair> translated_pairs() {
  std::vector<ApiPair> pairs;
  for (const llm::Dialect* client : llm::dialects()) {
    for (const llm::Dialect* target : llm::dialects()) {
      if (client != target && client->client.read_request != nullptr &&
          target->upstream.write_request != nullptr)
        pairs.push_back({client->api, target->api});
    }
  }
  return pairs;
}

// Throws unless the stream is whole events and nothing else.
inline Events events_in(Api api, std::string_view stream) {
  sse::Decoder decoder(stream.size());
  ndjson::Decoder lines(stream.size());
  Events events;
  while (true) {
    const sse::Step step =
        llm::dialect_of(api).json_lines ? lines.next(stream) : decoder.next(stream);
    const auto* event = std::get_if<sse::Event>(&step);
    if (event == nullptr) break;
    if (event->data != "[DONE]") events.emplace_back(event->data);
  }
  if (decoder.has_partial_event() || lines.has_partial_event() || !decoder.stray_text().empty())
    throw std::logic_error("a translated stream is not whole events");
  return events;
}

// Nothing where the translator fails the reply.
inline Events translated_reply(Api from, Api to, const llm::Envelope& envelope,
                               const Events& events, translate::ToolChanges names = {}) {
  translate::ReplyTranslator translator(from, to, envelope, std::move(names));
  llm::ReplyFacts facts;
  llm::Delta delta;
  std::string out;
  for (const std::string& event : events) {
    llm::decode(from, {.data = event}, facts, delta);
    translator.read(event, facts, out);
  }
  if (translator.failure(facts)) return {};
  translator.end(facts, {.input = 5, .output = 3}, out);
  if (translator.failure(facts)) return {};
  return envelope.stream ? events_in(to, out) : Events{out};
}

// Only for an API that has a reply reader.
inline std::vector<llm::Piece> blocks_in(Api api, const Events& events) {
  const auto reader = llm::dialect_of(api).upstream.reply_reader();
  std::vector<llm::Piece> blocks;
  for (const std::string& event : events) {
    for (llm::Piece& piece : reader->read(scan_object(event))) gather(blocks, std::move(piece));
  }
  return blocks;
}

}  // namespace tokenpace::test
