#include "dialect/openai_chat.h"

#include <algorithm>
#include <cmath>

#include "core/json.h"
#include "core/json_writer.h"
#include "dialect/server_error.h"

namespace tokenpace::openai_chat {
namespace {

constexpr std::string_view chat_suffix = "/chat/completions";

std::string path_for(const Url& url, std::string_view suffix) {
  std::string path = url.path;
  while (path.ends_with('/')) path.pop_back();
  if (path.ends_with(chat_suffix)) {
    path.resize(path.size() - chat_suffix.size());
  } else if (path.empty()) {
    path = "/v1";
  }
  path += suffix;
  return url.query.empty() ? path : path + "?" + url.query;
}

template <class T>
void update(std::optional<T>& fact, std::optional<T> reported) {
  if (reported) fact = reported;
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

void read_usage(Json usage, ReplyFacts& facts) {
  update(facts.input_tokens, usage["prompt_tokens"].count());
  update(facts.output_tokens, usage["completion_tokens"].count());
  update(facts.cached_tokens, usage["prompt_cache_hit_tokens"].count());
  update(facts.cached_tokens, usage["prompt_tokens_details"]["cached_tokens"].count());
  update(facts.reasoning_tokens, usage["reasoning_tokens"].count());
  update(facts.reasoning_tokens, usage["completion_tokens_details"]["reasoning_tokens"].count());
  update(facts.cost_usd, usage["cost"].amount());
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
  delta.text += content.text();
  content.for_each_item([&](Json part) {
    delta.text += part["text"].text();
    delta.reasoning += part["thinking"].text();
    part["thinking"].for_each_item([&](Json inner) { delta.reasoning += inner["text"].text(); });
  });
}

void read_function(Json function, Delta& delta) {
  delta.tool_call += function["name"].text();
  delta.tool_call += function["arguments"].text();
}

void read_delta(Json message, Delta& delta) {
  message.for_each_member([&](std::string_view name, Json value) {
    if (name == "content" || name == "refusal") {
      read_content(value, delta);
    } else if (name == "reasoning_content" || name == "reasoning") {
      // Some servers send the same text under both names.
      if (delta.reasoning.empty()) delta.reasoning = value.text();
    } else if (name == "tool_calls") {
      value.for_each_item([&](Json call) { read_function(call["function"], delta); });
    } else if (name == "function_call") {
      read_function(value, delta);
    }
  });
}

void read_choice(Json choice, ReplyFacts& facts, Delta& delta) {
  choice.for_each_member([&](std::string_view name, Json value) {
    if (!value) return;
    if (name == "delta" || name == "message") {
      if (delta.empty()) read_delta(value, delta);
    } else if (name == "finish_reason" && !value.text().empty()) {
      facts.finish_reason = value.text();
      if (!facts.error && (value.text() == "error" || value.text() == "abort")) {
        facts.error = "the server ended the reply with finish reason " + facts.finish_reason;
      }
    } else if (name == "error") {
      facts.error = error_message(value);
    }
  });
}

void read_chunk(Json chunk, ReplyFacts& facts, Delta& delta) {
  Json usage;
  chunk.for_each_member([&](std::string_view name, Json value) {
    if (!value) return;
    if (name == "choices") {
      read_choice(value.first(), facts, delta);
    } else if (name == "id") {
      if (facts.id.empty()) facts.id = value.text();
    } else if (name == "model") {
      if (facts.model.empty()) facts.model = value.text();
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
      read_usage(value["usage"], facts);
      if (value["error"]) facts.error = error_message(value);
    }
  });
  if (usage) read_usage(usage, facts);
}

}  // namespace

std::string chat_path(const Url& url) { return path_for(url, chat_suffix); }
std::string models_path(const Url& url) { return path_for(url, "/models"); }

std::string request_body(const Target& target, const Options& options, std::string_view prompt,
                         std::int64_t output_cap) {
  const auto left_to_us = [&](std::string_view name) {
    return std::ranges::find(target.extra_body, name, &BodyField::name) == target.extra_body.end();
  };
  std::string body;
  body.reserve(prompt.size() + 256);
  JsonWriter json(body);
  json.begin_object();
  if (target.model) json.text("model", *target.model);
  json.key("messages").begin_array();
  json.begin_object().text("role", "user").text("content", prompt).end_object().end_array();
  json.field("stream", true);
  json.field(options.modern_cap ? "max_completion_tokens" : "max_tokens", output_cap);
  if (options.include_usage && left_to_us("stream_options")) {
    json.key("stream_options").raw(R"({"include_usage":true})");
  }
  if (options.ignore_eos && left_to_us("ignore_eos")) json.field("ignore_eos", true);
  for (const BodyField& field : target.extra_body) json.key(field.name).raw(field.json);
  json.end_object();
  return body;
}

void decode(const sse::Event& event, ReplyFacts& facts, Delta& delta) {
  thread_local JsonParser parser;
  delta.clear();
  const std::string_view data = trim(event.data);
  if (event.type == "error") {
    facts.error = error_message(data);
  } else if (data == "[DONE]") {
    facts.end_marker = true;
  } else if (!data.empty() && event.type != "ping") {
    const Json chunk = parser.parse(data);
    if (chunk.is_object()) {
      read_chunk(chunk, facts, delta);
    } else {
      ++facts.malformed_events;
    }
  }
}

std::vector<ListedModel> decode_models(std::string_view body) {
  JsonParser parser;
  const Json root = parser.parse(body);
  std::vector<ListedModel> models;
  (root.is_array() ? root : root["data"]).for_each_item([&](Json model) {
    if (model["id"].text().empty()) return;
    models.push_back(
        {.id = std::string(model["id"].text()), .owner = std::string(model["owned_by"].text())});
  });
  return models;
}

}  // namespace tokenpace::openai_chat
