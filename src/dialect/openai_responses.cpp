// OpenAI's Responses API.
#include <algorithm>

#include "dialect/parts.h"
#include "dialect/server_error.h"

namespace tokenpace {
namespace {

void write_items(JsonWriter& json, const Message& message) {
  if (message.role == Role::tool) {
    json.begin_object().text("type", "function_call_output").text("call_id", message.answers.id);
    json.text("output", message.text).end_object();
  } else if (!message.text.empty() || message.calls.empty()) {
    json.begin_object().text("type", "message").field("role", message.role);
    json.text("content", message.text).end_object();
  }
  for (const ToolCall& call : message.calls) {
    json.begin_object().text("type", "function_call").text("call_id", call.id);
    json.text("name", call.name).text("arguments", call.arguments).end_object();
  }
}

std::string body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  JsonWriter& json = body.json;
  json.key("input").begin_array();
  for (const Message& message : chat.messages) write_items(json, message);
  json.end_array();
  if (!chat.tools.empty()) {
    json.key("tools").begin_array();
    for (const Tool& tool : chat.tools) {
      json.begin_object().text("type", "function").text("name", tool.name);
      json.text("description", tool.description).key("parameters").raw(tool.schema);
      json.field("strict", false).end_object();
    }
    json.end_array();
  }
  const std::int64_t least = target.quirks.cap_of_16 ? 16 : 1;
  json.field("max_output_tokens", std::max(chat.output_cap, least));
  // By default the provider would keep every one of these replies.
  json.field("stream", chat.stream).field("store", false);
  if (chat.cache_key && target.quirks.cache_key) json.text("prompt_cache_key", *chat.cache_key);
  if (target.reasoning) {
    json.key("reasoning").begin_object().text("effort", *target.reasoning).end_object();
  }
  for (const char* name : {"temperature", "top_p"}) body.setting(name, name);
  return body.finish();
}

void read_item(Json item, Delta& delta) {
  std::string& into = item["type"].text() == "reasoning" ? delta.reasoning : delta.text;
  for (const char* list : {"content", "summary"}) {
    item[list].for_each_item(
        [&](Json part) { into.append(part["text"].text()).append(part["refusal"].text()); });
  }
  delta.tool_call.append(item["name"].text()).append(item["arguments"].text());
}

void read_response(Json response, ReplyFacts& facts) {
  keep_first(facts.id, response["id"]);
  keep_first(facts.model, response["model"]);
  const std::string_view status = response["status"].text();
  if (status.empty() || status == "in_progress" || status == "queued") return;
  const std::string_view reason = response["incomplete_details"]["reason"].text();
  facts.finish_reason = reason.empty() ? status : reason;
  facts.end_marker = true;
  if (status == "failed" || status == "cancelled") {
    facts.error = response["error"] ? error_message(response["error"])
                                    : "the response ended as " + std::string(status);
  }
  const Json usage = response["usage"];
  update(facts.input_tokens, usage["input_tokens"].count());
  update(facts.cached_tokens, usage["input_tokens_details"]["cached_tokens"].count());
  update(facts.cache_write_tokens, usage["input_tokens_details"]["cache_write_tokens"].count());
  update(facts.output_tokens, usage["output_tokens"].count());
  update(facts.reasoning_tokens, usage["output_tokens_details"]["reasoning_tokens"].count());
  update(facts.cost_usd, usage["cost"].amount());
}

// The events that end in ".done" repeat what the deltas said.
void read(Json event, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = event["type"].text();
  if (type == "response.output_text.delta" || type == "response.refusal.delta") {
    delta.text = event["delta"].text();
  } else if (type.starts_with("response.reasoning") && type.ends_with(".delta")) {
    delta.reasoning = event["delta"].text();
  } else if (type == "response.function_call_arguments.delta" ||
             type == "response.custom_tool_call_input.delta") {
    delta.tool_call = event["delta"].text();
  } else if (type == "response.output_item.added") {
    const std::string_view kind = event["item"]["type"].text();
    if (kind == "function_call" || kind == "custom_tool_call") read_item(event["item"], delta);
    facts.reasons_unseen = facts.reasons_unseen || kind == "reasoning";
  } else if (const Json response = event["response"]) {
    read_response(response, facts);
  } else if (event["output"].is_array()) {
    event["output"].for_each_item([&](Json item) { read_item(item, delta); });
    read_response(event, facts);
  } else if (type == "error" || event["error"]) {
    facts.error = error_message(event);
  }
}

}  // namespace

Dialect openai_responses_dialect() {
  return {.base = "/v1",
          .endpoint = "/responses",
          .listing = "/models",
          .quirks = {&Quirks::cap_of_16, &Quirks::cache_key},
          .body = body,
          .read = read};
}

}  // namespace tokenpace
