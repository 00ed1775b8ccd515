#include "llm/dialect/ollama/ollama.h"

#include <cmath>

namespace tokenpace::llm::ollama {
namespace {

void write_message(JsonWriter& json, const Message& message) {
  json.begin_object().field("role", message.role).text("content", message.text);
  if (!message.images.empty()) json.texts("images", message.images);
  if (message.role == Role::tool) json.text("tool_name", message.answers.name);
  if (!message.calls.empty()) {
    json.key("tool_calls").begin_array();
    for (const ToolCall& call : message.calls) {
      json.begin_object().key("function").begin_object().text("name", call.name);
      json.key("arguments").raw(call.arguments).end_object().end_object();
    }
    json.end_array();
  }
  json.end_object();
}

std::string ollama_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  JsonWriter& json = body.json;
  json.key("messages").begin_array();
  for (const Message& message : chat.messages) write_message(json, message);
  json.end_array().field("stream", chat.stream);
  body.openai_tools();
  if (target.reasoning == "none" || (target.reasoning && target.quirks.older_thinking)) {
    json.field("think", target.reasoning != "none");
  } else if (target.reasoning) {
    json.text("think", *target.reasoning);
  }
  json.key("options").begin_object().field("num_predict", chat.output_cap);
  for (const char* name : {"temperature", "top_p"}) body.setting(name, name);
  body.stop_list("stop");
  json.end_object();
  return body.finish();
}

std::optional<double> nanoseconds_as_ms(Json nanoseconds) {
  const auto amount = nanoseconds.amount();
  return amount ? std::optional(std::round(*amount / 1e3) / 1e3) : std::nullopt;
}

void read_ollama(Json line, ReplyFacts& facts, Delta& delta) {
  keep_first(facts.model, line["model"]);
  const Json message = line["message"];
  delta.text = message["content"].text();
  delta.reasoning = message["thinking"].text();
  message["tool_calls"].for_each_item([&](Json call) {
    const Json function = call["function"];
    delta.begin_call(function["name"].text());
    delta.tool_call += function["arguments"].dump();
  });
  if (line["error"]) facts.error = error_message(line);
  if (!line["done"].is_true()) return;
  facts.end_marker = true;
  facts.finish_reason = line["done_reason"].text();
  facts.input_tokens = line["prompt_eval_count"].count();
  facts.cached_tokens = line["prompt_eval_cached_count"].count();
  facts.output_tokens = line["eval_count"].count();
  facts.load_ms = nanoseconds_as_ms(line["load_duration"]);
  facts.prefill_ms = nanoseconds_as_ms(line["prompt_eval_duration"]);
  facts.decode_ms = nanoseconds_as_ms(line["eval_duration"]);
}

std::optional<std::string> effort_of(const JsonObject& body) {
  const JsonSpan think = body["think"];
  if (!think) return std::nullopt;
  return think.is_false() ? "none" : think.text();
}

void set_effort(BodyEdits& edits, const std::string& effort) {
  edits.set("think", effort == "none" ? "false" : json_string(effort));
}

void lower_effort(BodyEdits& edits) { set_effort(edits, "low"); }

constexpr std::array quirks{&Quirks::older_thinking};

}  // namespace

constexpr Dialect dialect{.api = Api::ollama,
                          .family = Api::openai_chat,
                          .base = "/api",
                          .base_rule = BaseRule::replace_version,
                          .endpoint = "/chat",
                          .listing = "/tags",
                          .json_lines = true,
                          .fields = {.options = "options", .cap = "num_predict"},
                          .needs_model = true,
                          .engine = "ollama",
                          .quirks = quirks,
                          .body = ollama_body,
                          .read = read_ollama,
                          .client = {.error_body = error_object,
                                     .error_event = error_line,
                                     .engines_may_serve = true,
                                     .streams_by_default = true,
                                     // Its Python client fails on an empty line.
                                     .heartbeat = " ",
                                     .model_list = model_list,
                                     .only_loads_model = only_loads_model,
                                     .own_reply = own_reply,
                                     .prompt_blocks = prompt_blocks,
                                     .survey = survey,
                                     .effort_of = effort_of,
                                     .set_effort = set_effort,
                                     .lower_effort = lower_effort,
                                     .read_request = read_request,
                                     .reply_writer = reply_writer}};

}  // namespace tokenpace::llm::ollama
