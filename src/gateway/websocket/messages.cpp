#include "gateway/websocket/messages.h"

#include <algorithm>

#include "base/json_writer.h"
#include "base/words.h"
#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway {
namespace {

constexpr std::string_view live_model_prefix = "models/";

// Some parsers take the first of two members, and some ignore case, so none is passed over.
void collect_models(std::span<const JsonMember> members, int depth, bool transcribes,
                    std::vector<JsonSpan>& models) {
  for (const auto& [name, value] : members) {
    const std::string text = name.text();
    if (equals_ignoring_case(text, "model") && value) models.push_back(value);
    const bool may_hold_one =
        depth == 0
            ? is_among(text, {"session", "response", "setup"})
            : transcribes &&
                  is_among(text, {"audio", "input", "transcription", "input_audio_transcription"});
    if (may_hold_one && depth < 4) collect_models(value.members(), depth + 1, transcribes, models);
  }
}

}  // namespace

std::optional<Problem> refusal_of_message(const JsonObject& message) {
  if (!message) return Problem{400, "invalid_json", "The message is not a JSON object."};
  const auto types = std::ranges::count_if(message.members, [](const JsonMember& member) {
    return equals_ignoring_case(member.name.text(), "type");
  });
  if (types > (message["type"] ? 1 : 0))
    return Problem{400, "invalid_event", "Give the message one member named \"type\"."};
  return std::nullopt;
}

std::vector<JsonSpan> models_in(const JsonObject& message, bool transcribes) {
  std::vector<JsonSpan> models;
  collect_models(message.members, 0, transcribes, models);
  return models;
}

std::string model_named(Api socket, JsonSpan model) {
  const std::string name = model.text();
  const bool prefixed = socket == Api::gemini_live && name.starts_with(live_model_prefix);
  return model_label(name.substr(prefixed ? live_model_prefix.size() : 0));
}

std::optional<std::string> with_targets_model(Api socket, const JsonObject& message,
                                              std::span<const JsonSpan> models,
                                              RequestContext& context, const Upstream& upstream) {
  std::string made;
  std::string_view rest = message.text;
  for (const JsonSpan model : models) {
    const std::string name = model_named(socket, model);
    if (name != context.model && name != model_for(context, upstream)) {
      if (name.empty() || context.snapshot().route_for(name) != context.route) return std::nullopt;
      context.model = name;
    }
    std::string wanted(model_for(context, upstream));
    if (socket == Api::gemini_live && !contains(wanted, live_model_prefix))
      wanted.insert(0, live_model_prefix);
    const auto before = static_cast<std::size_t>(model.raw().data() - rest.data());
    made.append(rest.substr(0, before)).append(json_string(wanted));
    rest.remove_prefix(before + model.raw().size());
  }
  return made.append(rest);
}

Problem other_model() {
  return {400, "model_not_allowed",
          "This socket's target does not serve that model for you. Open another socket for it."};
}

std::string error_message_for(const Problem& problem, const JsonObject& answered) {
  const auto echo = [&](const char* name) {
    return BodyField{name, answered[name].is_string() ? json_string(answered[name].text()) : ""};
  };
  const std::string body = llm::error_body(Api::openai_chat, problem);
  const std::string error =
      with_members(scan_object(scan_object(body)["error"].raw()), std::array{echo("event_id")});
  return with_members(
      scan_object(R"({"type":"error","event_id":"event_tokenpace"})"),
      std::array<BodyField, 3>{
          {{"status", std::to_string(problem.status)}, {"error", error}, echo("stream_id")}});
}

std::optional<int> status_of_error(const JsonObject& message) {
  const JsonSpan error = message["error"];
  if (!message["type"].is("error") && (message["type"] || !error)) return std::nullopt;
  for (const JsonSpan given : {message["status"], error["code"]}) {
    if (const std::int64_t status = given.count().value_or(0); status >= 400 && status < 600)
      return static_cast<int>(status);
  }
  if (error["code"].is("invalid_api_key")) return 401;
  if (error["code"].is("rate_limit_exceeded") || error["code"].is("insufficient_quota")) return 429;
  return error["type"].is("invalid_request_error") ? 400 : 500;
}

}  // namespace tokenpace::gateway
