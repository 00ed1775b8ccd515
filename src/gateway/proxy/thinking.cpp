#include "gateway/proxy/thinking.h"

namespace tokenpace::gateway {

std::string effort_of(const JsonObject& body, const Target& target) {
  if (target.reasoning) return *target.reasoning;
  for (const JsonSpan asked :
       {body["reasoning_effort"], body["reasoning"]["effort"], body["output_config"]["effort"]}) {
    if (asked.is_string()) return asked.text();
  }
  if (!body["thinking"]) return "";
  return body["thinking"]["type"].is("disabled") ? "none" : "high";
}

Duration thinking_time(const JsonObject& body, const Target& target) {
  const std::string effort = effort_of(body, target);
  if (effort == "none" || effort == "minimal") return {};
  if (effort == "low") return 1min;
  const bool asked = !effort.empty() || body["reasoning"] ||
                     body["chat_template_kwargs"]["enable_thinking"].is_true();
  return asked ? longest_thinking : Duration{};
}

Duration thinking_time(const JsonObject& body) {
  static const Target plain;
  return thinking_time(body, plain);
}

}  // namespace tokenpace::gateway
