// OpenAI's chat completions API, and the ways in which compatible servers differ from it.
#include "llm/dialect/openai_chat/openai_chat.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "llm/dialect/anthropic/anthropic.h"

namespace tokenpace::llm::openai_chat {
namespace {

// They go before whatever the message holds.
std::string with_images(const Message& message) {
  const JsonObject original = scan_object(
      message.original.empty() ? R"({"role":"user"})" : std::string_view(message.original));
  std::string parts;
  JsonWriter json(parts);
  json.begin_array();
  for (const std::string& image : message.images) {
    json.begin_object().text("type", "image_url").key("image_url").begin_object();
    json.key("url").escaped("data:image/png;base64," + image).end_object().end_object();
  }
  if (original["content"].is_array()) {
    for (const JsonSpan part : original["content"].items()) json.raw(part.raw());
  } else {
    json.begin_object().text("type", "text").text("text", message.text).end_object();
  }
  json.end_array();
  return with_members(original, std::array{BodyField{"content", std::move(parts)}});
}

std::string chat_body(const Target& target, const Chat& chat) {
  Body body(target, chat);
  JsonWriter& json = body.json;
  json.key("messages").begin_array();
  for (const Message& message : chat.messages) {
    if (!message.images.empty()) {
      json.raw(with_images(message));
    } else if (!message.original.empty()) {
      json.raw(message.original);
    } else {
      json.begin_object().field("role", message.role).text("content", message.text).end_object();
    }
  }
  json.end_array();
  body.openai_limits(cap_field(dialect, target.quirks));
  const auto theirs = [&](std::string_view name) {
    return std::ranges::count(chat.settings, name, &BodyField::name) > 0;
  };
  if (chat.cache_key && target.quirks.cache_key && !theirs("prompt_cache_key")) {
    json.text("prompt_cache_key", *chat.cache_key);
  }
  if (target.reasoning) json.text("reasoning_effort", *target.reasoning);
  for (const BodyField& field : chat.settings) {
    if (field.name != "reasoning_effort" || !target.reasoning) json.key(field.name).raw(field.json);
  }
  return body.finish();
}

std::optional<double> seconds_as_ms(Json seconds) {
  const auto amount = seconds.amount();
  if (!amount) return std::nullopt;
  return std::round(*amount * 1e6) / 1e3;
}

// Groq puts these in `usage`, Cerebras in `time_info`.
void read_times(Json times, ReplyFacts& facts) {
  update(facts.queue_ms, seconds_as_ms(times["queue_time"]));
  update(facts.prefill_ms, seconds_as_ms(times["prompt_time"]));
  update(facts.decode_ms, seconds_as_ms(times["completion_time"]));
}

void read_chat_usage(Json usage, ReplyFacts& facts) {
  read_openai_usage(
      usage,
      {"prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"},
      facts);
  read_times(usage, facts);
}

// llama.cpp. Its counts stand in where there is no `usage`.
void read_timings(Json timings, ReplyFacts& facts) {
  update(facts.prefill_ms, timings["prompt_ms"].amount());
  update(facts.decode_ms, timings["predicted_ms"].amount());
  update(facts.cached_tokens, timings["cache_n"].count());
  update(facts.output_tokens, timings["predicted_n"].count());
  const auto uncached = timings["prompt_n"].count();
  if (uncached && !facts.input_tokens) {
    facts.input_tokens = *uncached + facts.cached_tokens.value_or(0);
  }
}

// vLLM, whose time to first token leaves out the queue.
void read_metrics(Json metrics, ReplyFacts& facts) {
  update(facts.queue_ms, metrics["queue_time_ms"].amount());
  update(facts.prefill_ms, metrics["time_to_first_token_ms"].amount());
  update(facts.decode_ms, metrics["generation_time_ms"].amount());
}

void read_content(Json content, Delta& delta) {
  if (const std::string_view text = content.text(); !text.empty()) {
    delta.text += text;
    return;
  }
  content.for_each_item([&](Json part) {
    delta.text += part["text"].text();
    delta.reasoning += part["thinking"].text();
    part["thinking"].for_each_item([&](Json inner) { delta.reasoning += inner["text"].text(); });
  });
}

void read_function(Json function, Delta& delta) {
  delta.begin_call(function["name"].text());
  delta.tool_call += function["arguments"].text();
  delta.tool_call += function["input"].text();
}

// OpenRouter and MiniMax. An encrypted part has neither field.
void read_reasoning_details(Json details, Delta& delta) {
  details.for_each_item([&](Json part) {
    delta.reasoning.append(part["text"].text()).append(part["summary"].text());
  });
}

void read_delta(Json message, Delta& delta) {
  message.for_each_member([&](std::string_view name, Json value) {
    if (!value) return;
    if (name == "content" || name == "refusal") {
      read_content(value, delta);
    } else if (name == "reasoning_content" || name == "reasoning") {
      // Some servers send the same text under both names.
      if (delta.reasoning.empty()) delta.reasoning = value.text();
    } else if (name == "reasoning_details") {
      if (delta.reasoning.empty()) read_reasoning_details(value, delta);
    } else if (name == "tool_calls") {
      value.for_each_item([&](Json call) {
        read_function(call["function"] ? call["function"] : call["custom"], delta);
      });
    } else if (name == "audio" || name == "images") {
      delta.text += value["transcript"].text();
      delta.media = delta.media || !value["data"].text().empty() || value.first();
    } else if (name == "function_call") {
      read_function(value, delta);
    }
  });
}

bool is_failure(std::string_view reason) {
  // Gemini's servers put words of their own before theirs.
  return is_one_of(reason, {"error", "abort", "cancelled", "timeout", "network_error",
                            "insufficient_system_resource"}) ||
         (reason.size() > 16 &&
          contains_any(lower(reason), {"malformed_", "unexpected_tool_call"}));
}

// Perplexity sends both a delta and the message so far, so the latter counts only in a first event.
void read_choice(Json choice, bool is_first, ReplyFacts& facts, Delta& delta) {
  Json message;
  bool has_delta = false;
  choice.for_each_member([&](std::string_view name, Json value) {
    if (!value) return;
    if (name == "delta") {
      has_delta = true;
      if (delta.empty()) read_delta(value, delta);
    } else if (name == "message") {
      message = value;
    } else if (name == "text") {
      if (delta.empty()) delta.text = value.text();
    } else if (name == "finish_reason" && !value.text().empty()) {
      facts.finish_reason = value.text();
      if (!facts.error && is_failure(value.text())) {
        facts.error = "the server ended the reply with finish reason " + facts.finish_reason;
      }
    } else if (name == "error") {
      facts.error = error_message(value);
    }
  });
  if (message && delta.empty() && (is_first || !has_delta)) read_delta(message, delta);
}

// OpenRouter takes an object, as the Responses API does.
std::optional<std::string> effort_of(const JsonObject& body) {
  const JsonSpan reasoning = body["reasoning"];
  for (const JsonSpan asked : {body["reasoning_effort"], reasoning["effort"]}) {
    if (asked.is_string()) return asked.text();
  }
  if (auto effort = anthropic::effort_of(body)) return effort;
  return reasoning ? std::optional<std::string>("") : std::nullopt;
}

void set_effort(BodyEdits& edits, const std::string& effort) {
  edits.set("reasoning_effort", json_string(effort));
}

void lower_effort(BodyEdits& edits) {
  if (!anthropic::lower_budget(edits)) set_effort(edits, "low");
}

constexpr std::array chat_quirks{&Quirks::modern_cap, &Quirks::ignore_eos, &Quirks::cache_key,
                                 &Quirks::include_usage};

// In thinking_blocks and in a call's extra_content, as LiteLLM and Google have them.
bool carries_signature(Api signer, bool on_a_call) {
  return signer == (on_a_call ? Api::gemini : Api::anthropic);
}

constexpr auto endings = std::to_array<std::pair<std::string_view, Finish>>({
    {"stop", Finish::stop},
    {"eos", Finish::stop},
    {"eos_token", Finish::stop},
    {"stop_sequence", Finish::stop},
    {"end_turn", Finish::stop},
    {"end", Finish::stop},
    {"complete", Finish::stop},
    {"tool_calls", Finish::calls},
    {"tool_call", Finish::calls},
    {"tool_use", Finish::calls},
    {"function_call", Finish::calls},
    {"length", Finish::length},
    {"max_tokens", Finish::length},
    {"model_length", Finish::length},
    {"model_context_window_exceeded", Finish::length},
    {"repetition", Finish::length},
    {"content_filter", Finish::filtered},
    {"refusal", Finish::filtered},
    {"safety", Finish::filtered},
    {"sensitive", Finish::filtered},
    {"recitation", Finish::filtered},
});

}  // namespace

void read_chunk(Json chunk, ReplyFacts& facts, Delta& delta) {
  const bool is_first = facts.id.empty();
  Json usage;
  chunk.for_each_member([&](std::string_view name, Json value) {
    if (!value) return;
    if (name == "choices") {
      read_choice(value.first(), is_first, facts, delta);
    } else if (name == "id") {
      keep_first(facts.id, value);
    } else if (name == "model") {
      keep_first(facts.model, value);
    } else if (name == "service_tier") {
      if (facts.billing.service_tier != value.text()) facts.billing.service_tier = value.text();
    } else if (name == "usage") {
      usage = value;
    } else if (name == "error" || (name == "object" && value.text() == "error")) {
      facts.error = error_message(chunk);
    } else if (name == "timings") {
      read_timings(value, facts);
    } else if (name == "metrics") {
      read_metrics(value, facts);
    } else if (name == "time_info") {
      read_times(value, facts);
    } else if (name == "x_groq") {
      read_chat_usage(value["usage"], facts);
      if (value["error"]) facts.error = error_message(value);
    }
  });
  if (usage) read_chat_usage(usage, facts);
}

void write_error(JsonWriter& json, const Problem& problem) {
  const char* type = problem.status < 500 ? "invalid_request_error" : "server_error";
  if (problem.status == 401) type = "authentication_error";
  if (problem.status == 403) type = "permission_error";
  if (problem.status == 429) type = "rate_limit_error";
  json.key("error").begin_object().text("type", type).text("message", printable(problem.message));
  json.text("code", problem.code).key("param").value({}).end_object();
}

std::string error_object(const Problem& problem) {
  std::string out;
  JsonWriter json(out);
  write_error(json.begin_object(), problem);
  json.end_object();
  return out;
}

std::string error_chunk(const Problem& problem) {
  return "data: " + error_object(problem) + "\n\n";
}

constexpr Dialect dialect{.api = Api::openai_chat,
                          .endpoint = "/chat/completions",
                          .fields = {.modern_cap = "max_completion_tokens"},
                          .takes_prompts_verbatim = true,
                          .quirks = chat_quirks,
                          .body = chat_body,
                          .read = read_chunk,
                          .client = {.error_body = error_object,
                                     .error_event = error_chunk,
                                     .header_prefix = "openai-",
                                     .account_headers = {"openai-organization", "openai-project"},
                                     .usage_is_optional = true,
                                     .effort_of = effort_of,
                                     .set_effort = set_effort,
                                     .lower_effort = lower_effort,
                                     .read_request = read_request,
                                     .reply_writer = reply_writer,
                                     .echoed = {"functions"},
                                     .carries_signature = carries_signature,
                                     .without_foreign_reasoning = without_foreign_reasoning,
                                     .as_stream = as_stream,
                                     .as_whole = as_whole},
                          .upstream = {write_request, reply_reader, endings}};

}  // namespace tokenpace::llm::openai_chat
