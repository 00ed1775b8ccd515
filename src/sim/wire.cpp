#include "sim/wire.h"

#include <fmt/format.h>

#include "llm/dialect/dialect.h"
#include "sim/words.h"

namespace tokenpace::sim {

void Wire::open_event(std::string& out, std::string_view name) const {
  if (job_.format->json_lines) return;
  if (!name.empty()) out.append("event: ").append(name).append("\n");
  out += job_.faults.has(Fault::odd_framing) ? ": a comment\rid: 1\r\ndata:" : "data: ";
}

void Wire::close_event(std::string& out) const {
  out += job_.faults.has(Fault::odd_framing) ? "\r\n\r\n" : job_.format->event_end;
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
  event(out, refusal_body(*job_.format, simulated_failure()), job_.format->error_event);
}

std::int64_t Wire::answer_start() const {
  const bool tagged =
      settings_.reasoning_style == ReasoningStyle::tags || job_.format->reasons_in_tags;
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
    out += token_text(token - (token < job_.reasoning_tokens ? 0 : job_.reasoning_tokens),
                      settings_.sentence_tokens);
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

Refusal simulated_failure() { return {500, "server_error", "A simulated failure."}; }

std::string refusal_body(const WireFormat& format, const Refusal& refusal) {
  std::string out;
  JsonWriter json(out);
  format.write_refusal(json.begin_object(), refusal);
  json.end_object();
  return out;
}

std::string models_body(const WireFormat& format, const Settings& settings) {
  std::string out;
  JsonWriter json(out);
  format.write_models(json.begin_object(), settings.model);
  json.text("owned_by", llm::simulators_owner).end_object().end_array().end_object();
  return out;
}

}  // namespace tokenpace::sim
