#pragma once

// What a simulated upstream does with a request, step by step.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/clock.h"
#include "model/api.h"
#include "net/http_parser.h"

namespace tokenpace::simulated {

struct Step {
  enum class Kind : std::uint8_t { head, bytes, end, close, refuse };

  Kind kind = Kind::end;
  Duration after{};  // the step before
  std::string bytes;
  net::HttpHead head;
};

using Script = std::vector<Step>;  // one that stops short of an ending hangs

inline Step head(int status, bool stream, Duration after = 0s) {
  return {Step::Kind::head,
          after,
          {},
          {.status = status,
           .headers = {{"Content-Type", stream ? "text/event-stream" : "application/json"}}}};
}

inline Step bytes(std::string text, Duration after = 0s) {
  return {Step::Kind::bytes, after, std::move(text)};
}

inline Script http_error(int status, Duration after) {
  return {head(status, false, after), bytes(R"({"error":{"message":"No."}})"), {}};
}

inline Step error_event(Api api) {
  constexpr std::string_view error = R"("error":{"type":"api_error","message":"It broke."})";
  return bytes(api == Api::anthropic
                   ? fmt::format("event: error\ndata: {{\"type\":\"error\",{}}}\n\n", error)
                   : fmt::format("data: {{{}}}\n\n", error));
}

struct Answer {
  std::vector<std::string> words;
  Duration first = 100ms, gap = 10ms;
};

// Its steps are the head, a preamble, each word, the closing events and the end.
inline Script streamed(Api api, const Answer& answer) {
  const bool chat = api == Api::openai_chat;
  const auto chunk = [](std::string_view choice) {
    return fmt::format("data: {{\"id\":\"c\",\"choices\":[{{\"index\":0,{}}}]}}\n\n", choice);
  };
  const auto event = [](std::string_view type, std::string_view rest) {
    return fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}}}\n\n", type, rest);
  };
  Script script{
      head(200, true),
      bytes(chat ? chunk(R"("delta":{"role":"assistant"})")
                 : event("message_start", R"(,"message":{"id":"m","usage":{"input_tokens":9}})") +
                       event("content_block_start",
                             R"(,"index":0,"content_block":{"type":"text","text":""})"))};
  for (const std::string& word : answer.words) {
    script.push_back(bytes(
        chat
            ? chunk(fmt::format(R"("delta":{{"content":"{}"}})", word))
            : event("content_block_delta",
                    fmt::format(R"(,"index":0,"delta":{{"type":"text_delta","text":"{}"}})", word)),
        script.size() == 2 ? answer.first : answer.gap));
  }
  script.push_back(
      bytes(chat ? chunk(R"("delta":{},"finish_reason":"stop")") + "data: [DONE]\n\n"
                 : event("content_block_stop", R"(,"index":0)") +
                       event("message_delta",
                             R"(,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":3})") +
                       event("message_stop", "")));
  script.emplace_back();
  return script;
}

inline Script whole(Api api, const Answer& answer) {
  const std::string text = fmt::format("{}", fmt::join(answer.words, ""));
  return {head(200, false, answer.first),
          bytes(api == Api::openai_chat
                    ? R"({"id":"c","choices":[{"index":0,"message":{"content":")" + text +
                          R"("},"finish_reason":"stop"}]})"
                    : R"({"id":"m","type":"message","content":[{"type":"text","text":")" + text +
                          R"("}],"stop_reason":"end_turn"})"),
          {}};
}

}  // namespace tokenpace::simulated
