#include "sim/wire.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "llm/dialect/dialect.h"

namespace tokenpace::sim {
namespace {

// One word is not ASCII, so that a split stream also splits a character.
constexpr std::array<std::string_view, 8> words{" the", " naïve", " model", " made",
                                                " up",  " these", " few",   " words"};

struct ErrorKind {
  int status;
  std::string_view anthropic, gemini;
};
constexpr std::array<ErrorKind, 6> error_kinds{{{400, "invalid_request_error", "INVALID_ARGUMENT"},
                                                {401, "authentication_error", "UNAUTHENTICATED"},
                                                {404, "not_found_error", "NOT_FOUND"},
                                                {429, "rate_limit_error", "RESOURCE_EXHAUSTED"},
                                                {503, "overloaded_error", "UNAVAILABLE"},
                                                {500, "api_error", "INTERNAL"}}};

}  // namespace

std::string Wire::quoted(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

void Wire::open_event(std::string& out, std::string_view name) const {
  if (job_.api == Api::ollama) return;
  if (!name.empty()) out.append("event: ").append(name).append("\n");
  out += job_.faults.has(Fault::odd_framing) ? ": a comment\rid: 1\r\ndata:" : "data: ";
}

void Wire::close_event(std::string& out) const {
  if (job_.faults.has(Fault::odd_framing) || job_.api == Api::gemini) {
    out += "\r\n\r\n";
  } else {
    out += job_.api == Api::ollama ? "\n" : "\n\n";
  }
}

void Wire::event(std::string& out, std::string_view data, std::string_view name) const {
  open_event(out, name);
  out += data;
  close_event(out);
}

void Wire::begin(std::string& out) {
  preamble(out);
  if (job_.faults.has(Fault::huge_event)) {
    event(out, fmt::format(R"({{"choices":[],"obfuscation":"{:x<1000000}"}})", ""));
  }
  if (job_.faults.has(Fault::not_json)) event(out, "this is not JSON");
}

void Wire::error(std::string& out) {
  event(out, refusal_body(job_.api, simulated_failure()),
        job_.api == Api::anthropic ? "error" : "");
}

std::int64_t Wire::answer_start() const {
  const bool tagged =
      settings_.reasoning_style == ReasoningStyle::tags || job_.api == Api::openai_completions;
  const bool hidden = settings_.reasoning_style == ReasoningStyle::hidden;
  return tagged && !hidden && job_.tool.empty() ? 0 : job_.reasoning_tokens;
}

Wire::Part Wire::part_at(std::int64_t token) const {
  if (token < answer_start()) return Part::reasoning;
  return job_.tool.empty() ? Part::text : Part::tool_call;
}

void Wire::append_text(std::string& out, std::int64_t first, std::int64_t count) const {
  const bool tagged = answer_start() < job_.reasoning_tokens;
  const bool call = part_at(first) == Part::tool_call;
  for (std::int64_t token = first; token < first + count; ++token) {
    if (tagged && token == 0) out += "<think>";
    if (call && token == answer_start()) out += R"({\"text\":\")";
    out += words.at(token % words.size());
    if (tagged && token + 1 == settings_.reasoning_tokens) out += R"(</think>\n\n)";
    if (call && token + 1 == job_.output_tokens) out += R"(\"})";
  }
}

std::string Wire::text(std::int64_t first, std::int64_t count) const {
  std::string out;
  append_text(out, first, count);
  return out;
}

std::string Wire::whole_reasoning() const {
  return settings_.reasoning_style == ReasoningStyle::hidden ? "" : text(0, answer_start());
}

std::string Wire::whole_answer() const {
  return text(answer_start(), job_.output_tokens - answer_start());
}

std::string Wire::arguments() const {
  std::string object = whole_answer();
  std::erase(object, '\\');
  return object;
}

Wire::Counts Wire::counts() const {
  const std::int64_t input = job_.prompt.tokens();
  if (job_.faults.has(Fault::bad_counts))
    return {input, input + 100, job_.output_tokens, job_.output_tokens + 1};
  return {input, timings_.cached_tokens, job_.output_tokens, job_.reasoning_tokens};
}

std::unique_ptr<Wire> make_wire(const Settings& settings, const Job& job,
                                const ReplyTimings& timings) {
  constexpr std::array makers{openai_wire,    openai_wire, responses_wire,
                              anthropic_wire, gemini_wire, ollama_wire};
  return makers.at(static_cast<std::size_t>(job.api))(settings, job, timings);
}

Refusal simulated_failure() { return {500, "server_error", "A simulated failure."}; }

std::string refusal_body(Api api, const Refusal& refusal) {
  const auto* kind = std::ranges::find(error_kinds.begin(), error_kinds.end() - 1, refusal.status,
                                       &ErrorKind::status);
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (api == Api::anthropic) json.text("type", "error");
  if (api == Api::ollama) {
    json.text("error", refusal.message).end_object();
    return out;
  }
  json.key("error").begin_object().text("message", refusal.message);
  if (api == Api::anthropic) {
    json.text("type", kind->anthropic);
  } else if (api == Api::gemini) {
    json.field("code", std::int64_t{refusal.status}).text("status", kind->gemini);
  } else {
    json.text("type", refusal.code).text("code", refusal.code);
  }
  json.end_object().end_object();
  return out;
}

// OpenAI's list and Anthropic's share a path, so one answer has the members of both.
std::string models_body(Api api, const Settings& settings) {
  constexpr std::string_view long_ago = "2024-01-01T00:00:00Z";
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (api == Api::gemini) {
    json.key("models").begin_array().begin_object().text("name", "models/" + settings.model);
  } else if (api == Api::ollama) {
    json.key("models")
        .begin_array()
        .begin_object()
        .text("name", settings.model)
        .text("model", settings.model);
  } else {
    json.text("object", "list").field("has_more", false).key("data").begin_array().begin_object();
    json.text("id", settings.model).text("object", "model").key("created").raw("0");
    json.text("type", "model").text("display_name", settings.model).text("created_at", long_ago);
  }
  json.text("owned_by", llm::simulators_owner).end_object().end_array().end_object();
  return out;
}

}  // namespace tokenpace::sim
