#include "llm/dialect/realtime/client_event.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::llm::realtime {
namespace {

ClientEvent scan_openai_client(const JsonObject& message) {
  const JsonSpan type = message["type"];
  if (type.is("input_audio_buffer.append")) {
    return {.sound = {{.base64 = message["audio"]}},
            .only_sound = std::ranges::all_of(message.members, [](const JsonMember& member) {
              return member.value.is_string() &&
                     is_one_of(member.name.escaped(), {"type", "audio", "event_id"});
            })};
  }
  return {.clears = type.is("input_audio_buffer.clear"),
          .commits = type.is("input_audio_buffer.commit"),
          .writes = type.is("conversation.item.create") && message["item"]["role"].is("user"),
          .asks = type.is("response.create"),
          .aside = message["response"]["conversation"].is("none")};
}

// Google's servers take either spelling, and its SDKs use both.
JsonSpan in_either_spelling(const auto& object, std::string_view camel, std::string_view snake) {
  const JsonSpan value = object[camel];
  return value ? value : object[snake];
}

ClientEvent scan_gemini_client(const JsonObject& message) {
  ClientEvent event;
  const JsonObject input =
      scan_object(in_either_spelling(message, "realtimeInput", "realtime_input").raw());
  std::vector<JsonSpan> blobs = in_either_spelling(input, "mediaChunks", "media_chunks").items();
  blobs.push_back(input["audio"]);
  for (const JsonSpan blob : blobs) {
    const std::string type = in_either_spelling(blob, "mimeType", "mime_type").text();
    if (type.starts_with("audio/"))
      event.sound.push_back({blob["data"], format_of_mime_type(type, gemini_protocol.input)});
  }
  event.only_sound = message.members.size() == 1 && input.members.size() == 1 && input["audio"];
  event.commits = in_either_spelling(input, "activityEnd", "activity_end") ||
                  in_either_spelling(input, "audioStreamEnd", "audio_stream_end").is_true();
  const JsonSpan content = in_either_spelling(message, "clientContent", "client_content");
  event.writes =
      input["text"] || in_either_spelling(content, "turnComplete", "turn_complete").is_true();
  event.asks = event.writes || in_either_spelling(message, "toolResponse", "tool_response");
  return event;
}

}  // namespace

ClientEvent scan_client_event(Api api, const JsonObject& message) {
  return api == Api::gemini_live ? scan_gemini_client(message) : scan_openai_client(message);
}

}  // namespace tokenpace::llm::realtime
