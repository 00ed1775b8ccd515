#include "llm/dialect/gemini/gemini.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/url.h"
#include "llm/dialect/gemini/foreign_reasoning.h"
#include "llm/dialect/gemini/models.h"
#include "llm/dialect/model_quirks.h"

namespace tokenpace::llm::gemini {
namespace {

void write_parts(JsonWriter& json, const Message& message, bool with_ids) {
  for (const std::string& image : message.images) {
    json.begin_object().key("inlineData").begin_object().text("mimeType", "image/png");
    json.key("data").escaped(image).end_object().end_object();
  }
  if (message.role == Role::tool) {
    json.begin_object().key("functionResponse").begin_object().text("name", message.answers.name);
    if (with_ids) json.text("id", message.answers.id);
    json.key("response").begin_object().text("output", message.text).end_object();
    json.end_object().end_object();
  } else if (!message.text.empty() || message.calls.empty()) {
    json.begin_object().text("text", message.text).end_object();
  }
  for (const ToolCall& call : message.calls) {
    json.begin_object().key("functionCall").begin_object().text("name", call.name);
    if (with_ids) json.text("id", call.id);
    json.key("args").raw(call.arguments).end_object();
    json.text("thoughtSignature", unsigned_call).end_object();
  }
}

void write_contents(JsonWriter& json, const Chat& chat, bool with_ids) {
  std::optional<Role> open;
  json.key("contents").begin_array();
  for (const Message& message : chat.messages) {
    if (message.role == Role::system) continue;
    if (message.role != open) {
      if (open) json.end_array().end_object();
      json.begin_object().text("role", message.role == Role::assistant ? "model" : "user");
      json.key("parts").begin_array();
      open = message.role;
    }
    write_parts(json, message, with_ids);
  }
  if (open) json.end_array().end_object();
  json.end_array();
}

void write_thinking(JsonWriter& json, const Target& target, const Chat& chat) {
  if (!target.reasoning) return;
  json.key("thinkingConfig").begin_object();
  if (target.reasoning == "none") {
    json.field("thinkingBudget", std::int64_t{0});
  } else if (target.quirks.older_thinking) {
    json.field("thinkingBudget", chat.reasoning_allowance);
  } else {
    json.text("thinkingLevel", thinking_level(*target.reasoning));
  }
  json.end_object();
}

std::string gemini_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  JsonWriter& json = body.json;
  if (const std::string system = system_text(chat); !system.empty()) {
    json.key("systemInstruction").begin_object().key("parts").begin_array();
    json.begin_object().text("text", system).end_object().end_array().end_object();
  }
  write_contents(json, chat, !is_before_gemini_3(target.model, target.quirks));
  if (!chat.tools.empty()) {
    json.key("tools").begin_array().begin_object().key("functionDeclarations").begin_array();
    for (const Tool& tool : chat.tools) {
      json.begin_object().text("name", tool.name).text("description", tool.description);
      json.key("parametersJsonSchema").raw(tool.schema).end_object();
    }
    json.end_array().end_object().end_array();
  }
  json.key("generationConfig").begin_object().field("maxOutputTokens", chat.output_cap);
  body.setting("temperature", "temperature");
  body.setting("top_p", "topP");
  body.stop_list("stopSequences");
  write_thinking(json, target, chat);
  json.end_object();
  return body.finish();
}

// Every event repeats the usage so far, and its output leaves out the thoughts.
void read_gemini_usage(Json usage, ReplyFacts& facts) {
  const auto answer = usage["candidatesTokenCount"].count();
  const auto thoughts = usage["thoughtsTokenCount"].count();
  update(facts.input_tokens, usage["promptTokenCount"].count());
  update(facts.cached_tokens, usage["cachedContentTokenCount"].count());
  update(facts.reasoning_tokens, thoughts);
  if (answer || thoughts) {
    facts.output_tokens = answer.value_or(0) + facts.reasoning_tokens.value_or(0);
  }
}

void read_tier_and_tools(Json usage, Billing& billing) {
  const std::string tier =
      lower((usage["serviceTier"] ? usage["serviceTier"] : usage["trafficType"]).text());
  for (const char* name : {"priority", "flex"}) {
    if (tier.ends_with(name)) billing.service_tier = name;
  }
  if (tier.ends_with("standard") || tier == "on_demand") billing.service_tier = "standard";
  billing.extra_input_tokens = usage["toolUsePromptTokenCount"].count().value_or(0);
}

// As with reasoning, nobody can act on what the provider runs itself.
void read_part(Json part, Delta& delta) {
  if (const Json text = part["text"]) {
    (part["thought"].is_true() ? delta.reasoning : delta.text) += text.text();
  } else if (const Json call = part["functionCall"]) {
    delta.begin_call(call["name"].text());
    for (const Json input : {call["args"], call["partialArgs"]}) {
      if (input) delta.tool_call += input.dump();
    }
  } else if (part["inlineData"] || part["fileData"]) {
    delta.media = delta.media || !part["thought"].is_true();
  } else {
    delta.reasoning.append(part["executableCode"]["code"].text());
    if (const Json own = part["toolCall"]) delta.reasoning += own.dump();
  }
}

// Gemini sends these inside a 200. All but a disabled account come of the one request, and say
// nothing of the server's health.
void read_finish(std::string_view reason, ReplyFacts& facts) {
  if (reason == "FINISH_REASON_UNSPECIFIED") return;
  facts.finish_reason = reason;
  const bool disabled = reason == "PUP_LIMITED_DISABLED";
  if (!disabled && !is_one_of(reason, {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL",
                                       "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE",
                                       "MALFORMED_RESPONSE", "NO_IMAGE", "IMAGE_OTHER", "OTHER"}))
    return;
  facts.prompt_blocked = !disabled;
  facts.error = "the reply ended with " + facts.finish_reason;
}

void read_gemini(Json event, ReplyFacts& facts, Delta& delta) {
  keep_first(facts.id, event["responseId"]);
  keep_first(facts.model, event["modelVersion"]);
  const Json candidate = event["candidates"].first();
  candidate["content"]["parts"].for_each_item([&](Json part) { read_part(part, delta); });
  if (const Json reason = candidate["finishReason"]) read_finish(reason.text(), facts);
  if (!facts.finish_reason.empty()) read_tier_and_tools(event["usageMetadata"], facts.billing);
  if (const Json blocked = event["promptFeedback"]["blockReason"]) {
    facts.prompt_blocked = true;
    facts.finish_reason = blocked.text();
    facts.error = "the prompt was blocked: " + facts.finish_reason;
  }
  if (event["error"]) facts.error = error_message(event);
  read_gemini_usage(event["usageMetadata"], facts);
}

std::string method_path(std::string_view model, std::string_view method) {
  return fmt::format("/models/{}:{}", percent_encoded(without_collection(model), "/@"), method);
}

std::string call_path(std::string_view model, bool stream) {
  return method_path(model, stream ? "streamGenerateContent" : "generateContent");
}

std::optional<PathCall> read_path(std::string_view path) {
  constexpr std::string_view collection = "/models/";
  const std::size_t models = path.rfind(collection);
  const std::size_t method = path.rfind(':');
  if (!path.ends_with("enerateContent") || method == std::string::npos || method <= models)
    return std::nullopt;
  const std::size_t name = models + collection.size();
  return PathCall{path.substr(0, models), path.substr(name, method - name),
                  path.ends_with(":streamGenerateContent")};
}

CountRequest count_request(const Target& target, std::string_view request) {
  Target named = target;
  if (target.model) named.model = fmt::format("models/{}", without_collection(*target.model));
  return {path_under_base(target, method_path(target.model.value_or(""), "countTokens")),
          R"({"generateContentRequest":)" + prompt_body(named, request) + "}", "totalTokens"};
}

std::string count_reply(std::int64_t tokens) {
  return fmt::format(R"({{"totalTokens":{}}})", tokens);
}

std::string_view status_name(int status) {
  if (status == 401) return "UNAUTHENTICATED";
  if (status == 403) return "PERMISSION_DENIED";
  if (status == 404) return "NOT_FOUND";
  if (status == 409) return "ABORTED";
  if (status == 429) return "RESOURCE_EXHAUSTED";
  if (status == 405 || status == 501) return "UNIMPLEMENTED";
  if (status == 502 || status == 503 || status == 529) return "UNAVAILABLE";
  if (status == 408 || status == 504) return "DEADLINE_EXCEEDED";
  return status < 500 ? "INVALID_ARGUMENT" : "INTERNAL";
}

// Google's "code" is the HTTP status, so the gateway's own goes in the details.
std::string error_object(const Problem& problem) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("error").begin_object().field("code", std::int64_t{problem.status});
  json.text("message", printable(problem.message)).text("status", status_name(problem.status));
  json.key("details").begin_array().begin_object();
  json.text("@type", "type.googleapis.com/google.rpc.ErrorInfo").text("reason", problem.code);
  json.text("domain", "tokenpace").end_object().end_array().end_object().end_object();
  return out;
}

std::string failure_event(const Problem& problem) {
  return "data: " + error_object(problem) + "\n\n";
}

constexpr std::array quirks{&Quirks::older_thinking};

constexpr auto endings = std::to_array<std::pair<std::string_view, Finish>>({
    {"STOP", Finish::stop},
    {"MAX_TOKENS", Finish::length},
    {"CONTINUATION", Finish::length},
    {"SAFETY", Finish::filtered},
    {"RECITATION", Finish::filtered},
    {"BLOCKLIST", Finish::filtered},
    {"PROHIBITED_CONTENT", Finish::filtered},
    {"SPII", Finish::filtered},
    {"LANGUAGE", Finish::filtered},
    {"IMAGE_SAFETY", Finish::filtered},
    {"IMAGE_PROHIBITED_CONTENT", Finish::filtered},
    {"IMAGE_RECITATION", Finish::filtered},
    {"ESCALATION", Finish::filtered},
    {"MODEL_ARMOR", Finish::filtered},
});

}  // namespace

bool is_before_gemini_3(const std::optional<std::string>& model, const Quirks& known) {
  return with_models_quirks(known, Api::gemini, model.value_or("")).older_thinking;
}

constexpr Dialect dialect{.api = Api::gemini,
                          .base = "/v1beta",
                          .base_rule = BaseRule::add_version,
                          .counting = ":countTokens",
                          .call_path = call_path,
                          .read_path = read_path,
                          .stream_query = "alt=sse",
                          .key_header = "x-goog-api-key",
                          .fields = {.system = "systemInstruction",
                                     .turns = "contents",
                                     .options = "generationConfig",
                                     .cap = "maxOutputTokens",
                                     .other_options = "generation_config",
                                     .other_cap = "max_output_tokens"},
                          .needs_model = true,
                          .operation = "generate_content",
                          .quirks = quirks,
                          .body = gemini_body,
                          .read = read_gemini,
                          .count_request = count_request,
                          .client = {.error_body = error_object,
                                     .error_event = failure_event,
                                     .header_prefix = "x-goog-",
                                     .account_headers = {"x-goog-user-project"},
                                     .engines_may_serve = true,
                                     .key_parameter = "key",
                                     // Its Python client fails on a comment.
                                     .heartbeat = "\n",
                                     .greeting = R"({"role":"user","parts":[{"text":"Hi"}]})",
                                     .model_list = model_list,
                                     .model_entry = model_entry,
                                     .prompt_blocks = prompt_blocks,
                                     .survey = survey,
                                     .effort_of = effort_of,
                                     .set_effort = set_effort,
                                     .lower_effort = lower_effort,
                                     .read_request = read_request,
                                     .reply_writer = reply_writer,
                                     .echoed = {"generationConfig", "generation_config"},
                                     .without_foreign_reasoning = without_foreign_reasoning,
                                     .has_hosted_tools = has_hosted_tools,
                                     .count_reply = count_reply},
                          .upstream = {write_request, reply_reader, endings}};

}  // namespace tokenpace::llm::gemini
