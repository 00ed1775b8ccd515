#include "config/realtime_targets.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/units.h"
#include "llm/dialect/realtime/realtime.h"

namespace tokenpace::config {

bool is_socket_url(std::string_view text) {
  return begins_ignoring_case(trim(text), "ws://") || begins_ignoring_case(trim(text), "wss://");
}

Target target_from_any_url(std::string_view text) {
  if (!is_socket_url(text)) return target_from_url(text);
  Target target = target_from_url("http" + std::string(trim(text).substr(2)));
  target.name = without_credentials(text);
  return target;
}

Api api_at_socket(const Target& target, const TargetSettings& settings) {
  if (operation_of(target.api) == Operation::realtime) return target.api;
  if (settings.api || llm::api_in_url(target.url)) {
    throw Error(fmt::format("{} is a WebSocket's URL, and the {} API is called over HTTP.",
                            target.name, name_of(target.api)),
                "Write it with http:// or https://, or give --api openai-realtime or gemini-live.");
  }
  const bool google = target.api == Api::gemini || contains(target.url.path, "BidiGenerateContent");
  return google ? Api::gemini_live : Api::openai_realtime;
}

std::vector<std::string> turn_detections() {
  using namespace llm::realtime;
  return {std::string(server_detection), std::string(semantic_detection),
          std::string(manual_detection)};
}

double parse_turn_silence_ms(std::string_view name, std::string_view text) {
  const Duration silence = parse_duration(name, text);
  if (silence >= 1ms && silence <= 10s) return to_ms(silence);
  throw Error(fmt::format("{} is not between 1 ms and 10 s.", name), "Write it like 300ms.");
}

void add_turn_settings(Target& target, const TargetSettings& settings) {
  using namespace llm::realtime;
  if (operation_of(target.api) != Operation::realtime) {
    if (!settings.turn_detection && !settings.turn_silence_ms && !settings.system) return;
    throw Error(
        fmt::format("{} is not a realtime target, so it has no session to set up.", target.name),
        settings.system
            ? "Put the system prompt in a --prompts file, or in a pipeline's table."
            : "Leave out the turn detection and silence, or give --api openai-realtime or "
              "gemini-live.");
  }
  if (const auto in_url = llm::model_in_url(target.url); in_url && in_url != target.model) {
    throw Error(fmt::format("the URL of {} names one model, and another is given.", target.name),
                "Name the model in one place.");
  }
  if (settings.system) {
    if (!is_utf8(*settings.system)) throw Error("the system prompt is not UTF-8.", "Convert it.");
    add_body_field(target, protocol_of(target.api).system(*settings.system));
  }
  target.turn_detection = settings.turn_detection.value_or(std::string(server_detection));
  target.turn_silence_ms = settings.turn_silence_ms;
  if (target.turn_silence_ms && target.turn_detection != server_detection) {
    throw Error(fmt::format("{} turn detection waits for no set silence.", *target.turn_detection),
                "Leave out the turn silence, or use server detection.");
  }
  if (target.turn_detection == semantic_detection && !protocol_of(target.api).detects_by_meaning) {
    throw Error(fmt::format("the {} API has no semantic turn detection.", name_of(target.api)),
                "Use server or manual.");
  }
}

}  // namespace tokenpace::config
