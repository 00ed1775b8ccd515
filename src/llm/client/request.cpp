#include "llm/client/request.h"

#include <algorithm>
#include <cmath>

#include "audio/clip.h"
#include "llm/client/microphone.h"
#include "llm/dialect/http_service/http_service.h"
#include "llm/dialect/parts.h"
#include "model/sizes.h"

namespace tokenpace::llm {
namespace {

// How a call's input turns into what is billed.
struct Yardstick {
  std::int64_t bytes_a_token, tokens_a_text;  // the latter are a template's
  double audio_tokens_a_second, transcript_tokens_a_second, spoken_ms_a_byte;
};
constexpr Yardstick usual_yardstick{bytes_per_token, 0, 20, 4, 65};
// Providers count 10 to 32 tokens for a second of audio, and digits are slow to say.
constexpr Yardstick highest_yardstick{1, 16, 50, 20, 250};

Tokens measure(const Target& target, const Chat& chat, const Yardstick& by) {
  const auto tokens_of = [&](std::string_view text) {
    return (std::ssize(text) / by.bytes_a_token) + by.tokens_a_text;
  };
  const auto at_rate = [](double ms, double a_second) {
    return static_cast<std::int64_t>(std::ceil(ms * a_second / 1e3));
  };
  const std::string_view text = last_text(chat);
  Tokens tokens;
  for (const std::string& document : chat.documents) tokens.input += tokens_of(document);
  switch (operation_of(target.api)) {
    case Operation::embeddings:
      if (chat.documents.empty()) tokens.input = tokens_of(text);
      return tokens;
    case Operation::rerank: {
      // Cohere bills for each hundred passages, and cuts long documents into several.
      constexpr std::int64_t passage_tokens = 500, passages_a_unit = 100;
      tokens.input += tokens_of(text) * std::ssize(chat.documents);
      const std::int64_t passages = std::ssize(chat.documents) + (tokens.input / passage_tokens);
      tokens.requests =
          std::max<std::int64_t>((passages + passages_a_unit - 1) / passages_a_unit, 1);
      return tokens;
    }
    case Operation::transcription:
      tokens.audio_ms = chat.speech ? to_ms(chat.speech->duration()) : 0;
      tokens.input_audio = at_rate(tokens.audio_ms, by.audio_tokens_a_second);
      tokens.input = tokens.input_audio + by.tokens_a_text + extra_body_bytes(target);
      tokens.output = at_rate(tokens.audio_ms, by.transcript_tokens_a_second);
      return tokens;
    case Operation::speech:
      tokens.characters = count_characters(text);
      tokens.audio_ms = 1e3 + (static_cast<double>(text.size()) * by.spoken_ms_a_byte);
      tokens.input = tokens_of(text) + extra_body_bytes(target);
      tokens.output = tokens.output_audio = at_rate(tokens.audio_ms, by.audio_tokens_a_second);
      return tokens;
    case Operation::service:
      return {};
    default:
      for (const Message& message : chat.messages)
        tokens.input += tokens_of(message.original.empty() ? message.text : message.original);
      tokens.input += extra_body_bytes(target) / by.bytes_a_token;
      tokens.output = chat.output_cap;
      return tokens;
  }
}

// A server that ends the turn at each pause makes a response for each, which reads all before it.
CallSize size_of_turn(const Target& target, const Chat& chat) {
  constexpr double usual_silence_ms = 500, shortest_pause_ms = 200;
  const bool detected = chat.speech && target.turn_detection != realtime::manual_detection;
  const double speech_ms =
      chat.speech ? to_ms(audio::duration_of(static_cast<std::int64_t>(chat.speech->speech_end),
                                             chat.speech->rate))
                  : 0;
  const auto turn = [&](const Yardstick& by, double silence_ms, std::int64_t pauses) {
    const auto heard = [&](double ms) { return std::llround(ms * by.audio_tokens_a_second / 1e3); };
    const std::int64_t responses = 1 + pauses;
    const std::int64_t earlier_output = chat.output_cap * responses * pauses / 2;
    Tokens tokens = measure(target, chat, by);
    tokens.input_audio = (responses * heard(speech_ms)) + heard(silence_ms) + earlier_output;
    tokens.input = (responses * tokens.input) + tokens.input_audio;
    tokens.output = tokens.output_audio = responses * chat.output_cap;
    tokens.audio_ms =
        speech_ms + silence_ms +
        (static_cast<double>(tokens.output) * 1e3 / usual_yardstick.audio_tokens_a_second);
    return tokens;
  };
  if (!detected) return {turn(usual_yardstick, 0, 0), turn(highest_yardstick, 0, 0)};
  const std::optional<double>& asked_ms = target.turn_silence_ms;
  return {turn(usual_yardstick, asked_ms.value_or(usual_silence_ms), 0),
          turn(highest_yardstick, to_ms(most_silence) + asked_ms.value_or(0),
               count_pauses(*chat.speech, from_ms(asked_ms.value_or(shortest_pause_ms))))};
}

}  // namespace

net::HttpRequest http_request(const Target& target, const Chat& chat) {
  const Dialect& dialect = dialect_of(target.api);
  const bool is_service = target.api == Api::http;
  net::HttpRequest request{
      .method = "POST",
      .path = is_service ? http_service::path_for(target, chat) : request_path(target, chat.stream),
      .headers = request_headers(target),
      .body = dialect.body(target, chat)};
  if (is_service) request.method = target.service ? target.service->method : "GET";
  if (!dialect.content_type.empty())
    set_header(request.headers, {"Content-Type", std::string(dialect.content_type)});
  if (request.body.empty() && is_one_of(request.method, {"POST", "PUT", "PATCH"}))
    set_header(request.headers, {"Content-Length", "0"});
  return request;
}

CallSize size_of(const Target& target, const Chat& chat) {
  if (operation_of(target.api) == Operation::realtime) return size_of_turn(target, chat);
  return {measure(target, chat, usual_yardstick), measure(target, chat, highest_yardstick)};
}

}  // namespace tokenpace::llm
