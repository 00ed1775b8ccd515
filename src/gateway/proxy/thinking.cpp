#include "gateway/proxy/thinking.h"

namespace tokenpace::gateway {

std::optional<std::string> effort_of(const RequestContext& context, const Target* target) {
  if (target != nullptr && target->reasoning) return target->reasoning;
  const auto read = context.dialect.client.effort_of;
  return read != nullptr ? read(context.body) : std::nullopt;
}

Duration thinking_time(const RequestContext& context, const Target* target) {
  const std::optional<std::string> effort = effort_of(context, target);
  if (effort == "none" || effort == "minimal") return {};
  if (effort == "low") return 1min;
  // Engines take this switch in every API.
  const bool asked = effort || context.body["chat_template_kwargs"]["enable_thinking"].is_true();
  return asked ? longest_thinking : Duration{};
}

}  // namespace tokenpace::gateway
