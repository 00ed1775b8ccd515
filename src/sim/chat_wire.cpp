#include "sim/chat_wire.h"

#include <fmt/format.h>

#include <array>

#include "core/json_writer.h"

namespace tokenpace::sim {
namespace {

// One word is not ASCII, so that a split stream also splits a character.
constexpr std::array<std::string_view, 8> words{" the", " naïve", " model", " made",
                                                " up",  " these", " few",   " words"};

std::string opening_of(const Settings& settings, const Job& job) {
  std::string out;
  JsonWriter(out)
      .begin_object()
      .text("id", job.id)
      .text("object", job.stream ? "chat.completion.chunk" : "chat.completion")
      .field("created", std::int64_t{wall_now().time_since_epoch() / 1s})
      .text("model", settings.model);
  return out;
}

}  // namespace

ChatWire::ChatWire(const Settings& settings, const Job& job)
    : settings_(settings), job_(job), opening_(opening_of(settings, job)) {}

void ChatWire::open_event(std::string& out) const {
  out += job_.faults.has(Fault::odd_framing) ? ": a comment\rid: 1\r\ndata:" : "data: ";
}

void ChatWire::close_event(std::string& out) const {
  out += job_.faults.has(Fault::odd_framing) ? "\r\n\r\n" : "\n\n";
}

void ChatWire::event(std::string& out, std::string_view data) const {
  open_event(out);
  out += data;
  close_event(out);
}

void ChatWire::preamble(std::string& out) const {
  const std::string padding(job_.faults.has(Fault::huge_event) ? 1'000'000 : 0, 'x');
  event(out, fmt::format(R"({},"choices":[{{"index":0,"delta":{{"role":"assistant","content":"",)"
                         R"("tool_calls":null}},"finish_reason":null}}],"obfuscation":"{}"}})",
                         opening_, padding));
  if (job_.faults.has(Fault::not_json)) event(out, "this is not JSON");
}

void ChatWire::append_text(std::string& out, std::int64_t first, std::int64_t count) const {
  const bool tagged =
      settings_.reasoning_style == ReasoningStyle::tags && job_.reasoning_tokens > 0;
  for (std::int64_t token = first; token < first + count; ++token) {
    if (tagged && token == 0) out += "<think>";
    out += words.at(token % words.size());
    if (tagged && token + 1 == settings_.reasoning_tokens) out += R"(</think>\n\n)";
  }
}

void ChatWire::tokens(std::string& out, std::int64_t first, std::int64_t count) const {
  const bool apart =
      first < job_.reasoning_tokens && settings_.reasoning_style == ReasoningStyle::field;
  open_event(out);
  out.append(opening_).append(R"(,"choices":[{"index":0,"delta":{")");
  out.append(apart ? "reasoning_content" : "content").append(R"(":")");
  append_text(out, first, count);
  out += R"("},"finish_reason":null}]})";
  close_event(out);
}

void ChatWire::error(std::string& out) const {
  event(out, refusal_body({.code = "server_error", .message = "A simulated failure."}));
  event(out, "[DONE]");
}

void ChatWire::append_usage(std::string& out, const Account& account) const {
  const bool absurd = job_.faults.has(Fault::bad_counts);
  const std::int64_t input = job_.prompt.tokens();
  if (job_.include_usage) {
    out += fmt::format(R"(,"usage":{{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                       R"("prompt_tokens_details":{{"cached_tokens":{}}},)"
                       R"("completion_tokens_details":{{"reasoning_tokens":{}}}}})",
                       input, job_.output_tokens, input + job_.output_tokens,
                       absurd ? input + 100 : account.cached_tokens,
                       absurd ? job_.output_tokens + 1 : job_.reasoning_tokens);
  }
  if (settings_.report_timings) {
    out += fmt::format(
        R"(,"metrics":{{"queue_time_ms":{},"time_to_first_token_ms":{},"generation_time_ms":{}}})",
        to_ms(account.queue), to_ms(account.prefill), to_ms(account.decode));
  }
}

void ChatWire::ending(std::string& out, const Account& account) const {
  event(out, fmt::format(R"({},"choices":[{{"index":0,"delta":{{}},"finish_reason":"{}"}}]}})",
                         opening_, finish_reason()));
  std::string usage;
  append_usage(usage, account);
  if (!usage.empty()) event(out, fmt::format(R"({},"choices":[]{}}})", opening_, usage));
  event(out, "[DONE]");
}

std::string ChatWire::whole_reply(const Account& account) const {
  std::string out = opening_ + R"(,"choices":[{"index":0,"message":{"role":"assistant",)";
  const std::int64_t apart =
      settings_.reasoning_style == ReasoningStyle::tags ? 0 : job_.reasoning_tokens;
  if (apart > 0 && settings_.reasoning_style == ReasoningStyle::field) {
    out += R"("reasoning_content":")";
    append_text(out, 0, apart);
    out += "\",";
  }
  out += R"("content":")";
  append_text(out, apart, job_.output_tokens - apart);
  out += fmt::format(R"("}},"finish_reason":"{}"}}])", finish_reason());
  append_usage(out, account);
  return out + "}";
}

std::string refusal_body(const Refusal& refusal) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("error").begin_object();
  json.text("message", refusal.message).text("type", refusal.code).text("code", refusal.code);
  json.end_object().end_object();
  return out;
}

std::string models_body(const Settings& settings) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("object", "list").key("data").begin_array().begin_object();
  json.text("id", settings.model).text("object", "model").key("created").raw("0");
  json.text("owned_by", "tokenpace-sim").end_object().end_array().end_object();
  return out;
}

}  // namespace tokenpace::sim
