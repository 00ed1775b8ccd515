#include "llm/dialect/anthropic/anthropic.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::llm::anthropic {
namespace {

void write_blocks(JsonWriter& json, const Message& message) {
  const auto end_block = [&](bool last) {
    if (last && message.ends_prefix) json.key("cache_control").raw(R"({"type":"ephemeral"})");
    json.end_object();
  };
  for (const std::string& image : message.images) {
    json.begin_object().text("type", "image").key("source").begin_object().text("type", "base64");
    json.text("media_type", "image/png").key("data").escaped(image).end_object().end_object();
  }
  if (message.role == Role::tool) {
    json.begin_object().text("type", "tool_result").text("tool_use_id", message.answers.id);
    json.text("content", message.text);
    end_block(true);
  } else if (!message.text.empty() || message.calls.empty()) {
    json.begin_object().text("type", "text").text("text", message.text);
    end_block(message.calls.empty());
  }
  for (const ToolCall& call : message.calls) {
    json.begin_object().text("type", "tool_use").text("id", call.id).text("name", call.name);
    json.key("input").raw(call.arguments);
    end_block(&call == &message.calls.back());
  }
}

// Consecutive messages of one role share a turn, as the results of parallel tool calls must.
void write_turns(JsonWriter& json, const Chat& chat) {
  std::optional<Role> open;
  json.key("messages").begin_array();
  for (const Message& message : chat.messages) {
    if (message.role == Role::system) continue;
    const Role side = message.role == Role::assistant ? Role::assistant : Role::user;
    if (side != open) {
      if (open) json.end_array().end_object();
      json.begin_object().field("role", side).key("content").begin_array();
      open = side;
    }
    write_blocks(json, message);
  }
  if (open) json.end_array().end_object();
  json.end_array();
}

void write_thinking(JsonWriter& json, const Target& target, const Chat& chat) {
  if (!target.reasoning) return;
  if (target.reasoning == "none") {
    json.key("thinking").raw(R"({"type":"disabled"})");
  } else if (!target.quirks.older_thinking) {
    json.key("thinking").raw(R"({"type":"adaptive"})");
    json.key("output_config").begin_object().text("effort", *target.reasoning).end_object();
  } else if (chat.output_cap > least_thinking_budget) {
    json.key("thinking").begin_object().text("type", "enabled");
    json.field("budget_tokens",
               std::clamp(chat.reasoning_allowance, least_thinking_budget, chat.output_cap - 1));
    json.end_object();
  }
}

std::string anthropic_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  JsonWriter& json = body.json;
  if (std::ranges::count(chat.messages, Role::system, &Message::role) > 0) {
    json.key("system").begin_array();
    for (const Message& message : chat.messages) {
      if (message.role == Role::system) write_blocks(json, message);
    }
    json.end_array();
  }
  write_turns(json, chat);
  if (!chat.tools.empty()) {
    json.key("tools").begin_array();
    for (const Tool& tool : chat.tools) {
      json.begin_object().text("name", tool.name).text("description", tool.description);
      json.key("input_schema").raw(tool.schema).end_object();
    }
    json.end_array();
  }
  json.field("max_tokens", chat.output_cap).field("stream", chat.stream);
  write_thinking(json, target, chat);
  for (const char* name : {"temperature", "top_p"}) body.setting(name, name);
  body.stop_list("stop_sequences");
  return body.finish();
}

// Later values replace earlier ones, and input leaves out what a cache read or wrote.
void read_input_usage(Json usage, ReplyFacts& facts) {
  const auto through_cache = [&] {
    return facts.cached_tokens.value_or(0) + facts.cache_write_tokens.value_or(0);
  };
  std::optional<std::int64_t> plain = usage["input_tokens"].count();
  if (!plain && facts.input_tokens) plain = *facts.input_tokens - through_cache();
  update(facts.cached_tokens, usage["cache_read_input_tokens"].count());
  update(facts.cache_write_tokens, usage["cache_creation_input_tokens"].count());
  if (plain) facts.input_tokens = *plain + through_cache();
}

// What sets the price comes at the start of a stream, and what the tools did at its end.
void read_billing(Json usage, Billing& billing) {
  if (const Json tier = usage["service_tier"]) billing.service_tier = tier.text();
  if (usage["speed"].text() == "fast") billing.service_tier = "fast";
  if (const Json geography = usage["inference_geo"]) billing.geography = geography.text();
  if (const auto tokens = usage["cache_creation"]["ephemeral_1h_input_tokens"].count())
    billing.long_cache_write_tokens = *tokens;
  if (const auto searches = usage["server_tool_use"]["web_search_requests"].count())
    billing.web_searches = *searches;
  if (!usage["iterations"]) return;
  billing.extra_input_tokens = billing.extra_output_tokens = 0;
  usage["iterations"].for_each_item([&](Json step) {
    const std::string_view type = step["type"].text();
    billing.other_rates = billing.other_rates || (type != "message" && type != "compaction");
    if (type != "compaction") return;
    billing.extra_input_tokens += step["input_tokens"].count().value_or(0);
    billing.extra_output_tokens += step["output_tokens"].count().value_or(0);
  });
}

void read_ending(Json holder, Json usage, ReplyFacts& facts) {
  if (const Json reason = holder["stop_reason"]) facts.finish_reason = reason.text();
  if (facts.finish_reason == "schema_enforcement_failed" && !facts.error)
    facts.error = "the server ended the reply with stop reason " + facts.finish_reason;
  read_input_usage(usage, facts);
  update(facts.output_tokens, usage["output_tokens"].count());
  update(facts.reasoning_tokens, usage["output_tokens_details"]["thinking_tokens"].count());
  read_billing(usage, facts.billing);
  read_cost(usage, facts);
}

// A block, or a delta of one. The client cannot act on input to the provider's own tools.
void read_block(Json block, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = block["type"].text();
  delta.text += block["text"].text();
  if (type == "text_delta") return;
  if (type.starts_with("compaction")) delta.reasoning += block["content"].text();
  delta.reasoning += block["thinking"].text();
  if (!type.ends_with("_delta")) facts.in_server_tool = type.ends_with("_tool_use");
  facts.reasons_unseen = facts.reasons_unseen || type.ends_with("thinking");
  std::string& call = facts.in_server_tool ? delta.reasoning : delta.tool_call;
  if (facts.in_server_tool) call += block["name"].text();
  if (!facts.in_server_tool) delta.begin_call(block["name"].text());
  call += block["partial_json"].text();
  // In a stream a call starts with an empty input. In a whole reply, this is all of it.
  if (const Json input = block["input"]; input && input.dump() != "{}") call += input.dump();
}

void read_anthropic(Json event, ReplyFacts& facts, Delta& delta) {
  const std::string_view type = event["type"].text();
  if (type == "content_block_delta") {
    read_block(event["delta"], facts, delta);
  } else if (type == "content_block_start") {
    read_block(event["content_block"], facts, delta);
  } else if (type == "message_start" || type == "message") {
    const Json message = type == "message" ? event : event["message"];
    keep_first(facts.id, message["id"]);
    keep_first(facts.model, message["model"]);
    message["content"].for_each_item([&](Json block) { read_block(block, facts, delta); });
    // The output count at the start of a stream is provisional.
    read_input_usage(message["usage"], facts);
    read_billing(message["usage"], facts.billing);
    if (type == "message") read_ending(message, message["usage"], facts);
  } else if (type == "message_delta") {
    read_ending(event["delta"], event["usage"], facts);
  } else if (type == "message_stop") {
    facts.end_marker = true;
  } else if (event["error"]) {
    facts.error = error_message(event);
  }
}

std::string_view error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 429) return "rate_limit_error";
  if (status == 503 || status == 529) return "overloaded_error";
  if (status == 504) return "timeout_error";
  return status < 500 ? "invalid_request_error" : "api_error";
}

std::string error_object(const Problem& problem) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("type", "error").key("error").begin_object();
  json.text("type", error_type(problem.status)).text("message", printable(problem.message));
  json.text("code", problem.code).end_object().end_object();
  return out;
}

std::string failure_event(const Problem& problem) {
  return "event: error\ndata: " + error_object(problem) + "\n\n";
}

void set_effort(BodyEdits& edits, const std::string& effort) {
  edits.replace("thinking", effort == "none" ? R"({"type":"disabled"})" : R"({"type":"adaptive"})");
  if (effort != "none") edits.set("output_config", R"({"effort":)" + json_string(effort) + "}");
}

void lower_effort(BodyEdits& edits) {
  if (!lower_budget(edits)) edits.set("output_config", R"({"effort":"low"})");
}

std::vector<Block> prompt_blocks(const Dialect& own, const JsonObject& body) {
  std::vector<Block> blocks = blocks_of_messages(own, body);
  std::erase_if(blocks, [](const Block& block) {
    const std::string_view text = block.value.escaped();
    return block.role == Role::system && text.starts_with(billing_header) && !contains(text, "\\n");
  });
  return blocks;
}

std::string count_reply(std::int64_t tokens) {
  return R"({"input_tokens":)" + std::to_string(tokens) + "}";
}

constexpr std::array quirks{&Quirks::older_thinking};

constexpr auto endings = std::to_array<std::pair<std::string_view, Finish>>({
    {"end_turn", Finish::stop},
    {"stop_sequence", Finish::stop},
    {"tool_use", Finish::calls},
    {"max_tokens", Finish::length},
    {"model_context_window_exceeded", Finish::length},
    {"refusal", Finish::filtered},
});

}  // namespace

std::optional<std::string> effort_of(const JsonObject& body) {
  if (const JsonSpan effort = body["output_config"]["effort"]; effort.is_string())
    return effort.text();
  if (!body["thinking"]) return std::nullopt;
  const JsonSpan type = body["thinking"]["type"];
  return type.is("disabled") || type.is("between_tools") ? "none" : "high";
}

bool lower_budget(BodyEdits& edits) {
  if (!edits.body["thinking"]["budget_tokens"]) return false;
  edits.set("thinking", R"({"budget_tokens":1024})");
  return true;
}

constexpr Dialect dialect{.api = Api::anthropic,
                          .base_rule = BaseRule::add_version,
                          .endpoint = "/messages",
                          .counting = "/messages/count_tokens",
                          .key_header = "x-api-key",
                          .version_header = "anthropic-version",
                          .version = "2023-06-01",
                          .fields = {.system = "system"},
                          .effort_starts_thinking = true,
                          .plain_call_ids = true,
                          .quirks = quirks,
                          .body = anthropic_body,
                          .read = read_anthropic,
                          .count_request = count_by_path,
                          .client = {.error_body = error_object,
                                     .error_event = failure_event,
                                     .header_prefix = "anthropic-",
                                     .account_headers = {"anthropic-workspace-id"},
                                     .engines_may_serve = true,
                                     .paging = {.cursor = "after_id",
                                                .has_next_page = true,
                                                .files_in_long_pages = false},
                                     .prompt_blocks = prompt_blocks,
                                     .effort_of = effort_of,
                                     .set_effort = set_effort,
                                     .lower_effort = lower_effort,
                                     .read_request = read_request,
                                     .reply_writer = reply_writer,
                                     .without_foreign_reasoning = without_foreign_reasoning,
                                     .count_reply = count_reply,
                                     .as_stream = as_stream,
                                     .as_whole = as_whole},
                          .upstream = {write_request, reply_reader, endings}};

}  // namespace tokenpace::llm::anthropic
