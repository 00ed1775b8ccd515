#include "llm/dialect/openai_responses/openai_responses.h"

#include <algorithm>
#include <array>
#include <limits>

#include "llm/dialect/openai_chat/openai_chat.h"
#include "llm/dialect/openai_responses/tools.h"

namespace tokenpace::llm::openai_responses {
namespace {

void write_items(JsonWriter& json, const Message& message) {
  if (message.role == Role::tool) {
    json.begin_object().text("type", "function_call_output").text("call_id", message.answers.id);
    json.text("output", message.text).end_object();
  } else if (!message.images.empty()) {
    json.begin_object()
        .text("type", "message")
        .field("role", message.role)
        .key("content")
        .begin_array();
    for (const std::string& image : message.images) {
      json.begin_object().text("type", "input_image").text("detail", "auto");
      json.key("image_url").escaped("data:image/png;base64," + image).end_object();
    }
    json.begin_object().text("type", "input_text").text("text", message.text).end_object();
    json.end_array().end_object();
  } else if (!message.text.empty() || message.calls.empty()) {
    json.begin_object().text("type", "message").field("role", message.role);
    json.text("content", message.text).end_object();
  }
  for (const ToolCall& call : message.calls) {
    json.begin_object().text("type", "function_call").text("call_id", call.id);
    json.text("name", call.name).text("arguments", call.arguments).end_object();
  }
}

std::string responses_body(const Target& target, const Chat& chat) {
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

enum class ItemKind : std::uint8_t { other, client_call, server_call };

// As with reasoning, nobody can act on what the provider runs itself.
ItemKind kind_of(Json item) {
  const std::string_view type = item["type"].text();
  constexpr std::array for_the_client{"function_call",       "custom_tool_call", "apply_patch_call",
                                      "local_shell_call",    "shell_call",       "computer_call",
                                      "mcp_approval_request"};
  const bool hosted = item["environment"]["type"].text() == "container_reference";
  if (item["execution"].text() == "client" ||
      (!hosted && std::ranges::find(for_the_client, type) != for_the_client.end()))
    return ItemKind::client_call;
  return type.ends_with("_call") || type == "program" || type == "compaction"
             ? ItemKind::server_call
             : ItemKind::other;
}

std::string& call_in(Delta& delta, const ReplyFacts& facts) {
  return facts.in_server_tool ? delta.reasoning : delta.tool_call;
}

// What the model wrote for a tool, under whichever name that tool has for it.
std::string input_of(Json call) {
  std::string input;
  for (const char* name : {"arguments", "input", "code", "operation", "action", "actions"}) {
    if (const Json value = call[name]) input += value.is_string() ? value.text() : value.dump();
  }
  return input;
}

void read_item_start(Json item, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = item["type"].text();
  facts.reasons_unseen = facts.reasons_unseen || type == "reasoning";
  const ItemKind kind = kind_of(item);
  if (kind == ItemKind::other) return;
  facts.in_server_tool = kind == ItemKind::server_call;
  facts.call_has_input = false;
  const std::string_view name = item["name"].text().empty() ? type : item["name"].text();
  if (facts.in_server_tool) delta.reasoning += name;
  if (!facts.in_server_tool) delta.begin_call(name);
}

// Most built-in tools have no deltas, so their input is first seen here.
void read_item_end(Json item, ReplyFacts& facts, Delta& delta) {
  const ItemKind kind = kind_of(item);
  if (kind == ItemKind::other) return;
  facts.in_server_tool = kind == ItemKind::server_call;
  if (!facts.call_has_input) call_in(delta, facts) += input_of(item);
  const std::string_view type = item["type"].text();
  delta.media = delta.media || (type == "image_generation_call" && item["result"]);
  // Opening a page that a search found is free.
  const std::string_view action = item["action"]["type"].text();
  if (type == "web_search_call" && (action.empty() || action == "search"))
    ++facts.billing.web_searches;
}

void read_whole_item(Json item, ReplyFacts& facts, Delta& delta) {
  std::string& into = item["type"].text() == "reasoning" ? delta.reasoning : delta.text;
  for (const char* list : {"content", "summary"}) {
    item[list].for_each_item(
        [&](Json part) { into.append(part["text"].text()).append(part["refusal"].text()); });
  }
  read_item_start(item, facts, delta);
  read_item_end(item, facts, delta);
}

void read_item_delta(std::string_view type, std::string_view text, ReplyFacts& facts,
                     Delta& delta) {
  if (type == "response.refusal.delta" || type == "response.audio.transcript.delta") {
    delta.text = text;
  } else if (type.starts_with("response.reasoning")) {
    delta.reasoning = text;
  } else if (type == "response.audio.delta") {
    delta.media = !text.empty();
  } else if (contains(type, "_call")) {
    call_in(delta, facts) = text;
    facts.call_has_input = facts.call_has_input || !text.empty();
  }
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
  facts.billing.service_tier = response["service_tier"].text();
  read_openai_usage(
      response["usage"],
      {"input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"}, facts);
}

// The other events that end in ".done" repeat what the deltas said.
void read_responses(Json event, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = event["type"].text();
  if (type == "response.output_text.delta") {
    delta.text = event["delta"].text();
  } else if (type.ends_with(".delta")) {
    read_item_delta(type, event["delta"].text(), facts, delta);
  } else if (type == "response.output_item.added") {
    read_item_start(event["item"], facts, delta);
  } else if (type == "response.output_item.done") {
    read_item_end(event["item"], facts, delta);
  } else if (type == "response.image_generation_call.partial_image") {
    delta.media = true;
  } else if (const Json response = event["response"]) {
    read_response(response, facts);
  } else if (event["output"].is_array()) {
    event["output"].for_each_item([&](Json item) { read_whole_item(item, facts, delta); });
    read_response(event, facts);
  } else if (type == "error" || event["error"]) {
    facts.error = error_message(event);
  }
}

// The SDKs raise on `error`, and only for its nested fields, though the API documents the flat
// ones. Codex reads only `response.failed`. Both events must have a sequence number, and the
// stream's last is not known here, so theirs are above any.
std::string failure_events(const Problem& problem) {
  constexpr std::int64_t last_number = std::numeric_limits<std::int32_t>::max();
  std::string out = "event: error\ndata: ";
  JsonWriter error(out);
  error.begin_object().text("type", "error").text("code", problem.code);
  openai_chat::write_error(error.text("message", printable(problem.message)), problem);
  error.field("sequence_number", last_number - 1).end_object();

  JsonWriter failed(out += "\n\nevent: response.failed\ndata: ");
  failed.begin_object().text("type", "response.failed").key("response").begin_object();
  openai_chat::write_error(failed.text("object", "response").text("status", "failed"), problem);
  failed.key("output").raw("[]").end_object().field("sequence_number", last_number).end_object();
  return out + "\n\n";
}

std::optional<std::string> effort_of(const JsonObject& body) {
  const JsonSpan reasoning = body["reasoning"];
  return reasoning ? std::optional(reasoning["effort"].text()) : std::nullopt;
}

void set_effort(BodyEdits& edits, const std::string& effort) {
  edits.set("reasoning", R"({"effort":)" + json_string(effort) + "}");
}

void lower_effort(BodyEdits& edits) { set_effort(edits, "low"); }

std::string count_reply(std::int64_t tokens) {
  return R"({"object":"response.input_tokens","input_tokens":)" + std::to_string(tokens) + "}";
}

constexpr std::array quirks{&Quirks::cap_of_16, &Quirks::cache_key};

constexpr std::array<std::pair<std::string_view, Finish>, 6> endings{
    {{"completed", Finish::stop},
     {"incomplete", Finish::length},
     {"max_output_tokens", Finish::length},
     {"max_messages", Finish::length},
     {"reasoning_deadline_exceeded", Finish::length},
     {"content_filter", Finish::filtered}}};

}  // namespace

constexpr Dialect dialect{
    .api = Api::openai_responses,
    .family = Api::openai_chat,
    .endpoint = "/responses",
    .counting = "/responses/input_tokens",
    .fields = {.system = "instructions", .turns = "input", .cap = "max_output_tokens"},
    .has_stop = false,
    .least_cap = 16,
    .quirks = quirks,
    .body = responses_body,
    .read = read_responses,
    .count_request = count_by_path,
    .client = {.error_body = openai_chat::error_object,
               .error_event = failure_events,
               .stores_replies = true,
               .effort_of = effort_of,
               .set_effort = set_effort,
               .lower_effort = lower_effort,
               .read_request = read_request,
               .reply_writer = reply_writer,
               .echoed = {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls",
                          "previous_response_id", "reasoning", "temperature", "text", "tool_choice",
                          "tools", "top_p", "user"},
               .without_foreign_reasoning = without_foreign_reasoning,
               .has_hosted_tools = has_hosted_tools,
               .count_reply = count_reply},
    .upstream = {.write_request = write_request, .reply_reader = reply_reader, .endings = endings}};

}  // namespace tokenpace::llm::openai_responses
