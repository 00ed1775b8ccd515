#include "llm/client/redaction.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error_phrases.h"
#include "base/json.h"

namespace tokenpace::llm {
namespace {

bool is_plain_id(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.' || c == ':';
  });
}

// Those of OpenAI's three APIs, Anthropic, Gemini, Ollama and the engines that imitate them.
bool is_known_finish_reason(std::string_view text) {
  static constexpr auto known = std::to_array<std::string_view>({"stop",
                                                                 "length",
                                                                 "end_turn",
                                                                 "max_tokens",
                                                                 "tool_calls",
                                                                 "tool_use",
                                                                 "completed",
                                                                 "function_call",
                                                                 "content_filter",
                                                                 "stop_sequence",
                                                                 "pause_turn",
                                                                 "refusal",
                                                                 "compaction",
                                                                 "model_context_window_exceeded",
                                                                 "max_output_tokens",
                                                                 "incomplete",
                                                                 "failed",
                                                                 "cancelled",
                                                                 "queued",
                                                                 "in_progress",
                                                                 "error",
                                                                 "abort",
                                                                 "eos",
                                                                 "eos_token",
                                                                 "model_length",
                                                                 "repetition",
                                                                 "insufficient_system_resource",
                                                                 "load",
                                                                 "unload",
                                                                 "safety",
                                                                 "recitation",
                                                                 "language",
                                                                 "blocklist",
                                                                 "prohibited_content",
                                                                 "spii",
                                                                 "malformed_function_call",
                                                                 "malformed_response",
                                                                 "unexpected_tool_call",
                                                                 "too_many_tool_calls",
                                                                 "missing_thought_signature",
                                                                 "image_safety",
                                                                 "image_prohibited_content",
                                                                 "image_recitation",
                                                                 "image_other",
                                                                 "no_image"});
  return std::ranges::any_of(
      known, [&](std::string_view each) { return equals_ignoring_case(text, each); });
}

// A short number, or an identifier that contains a word typical of error names. Any other
// identifier could be a one-word prompt.
bool is_error_code(std::string_view text) {
  constexpr std::size_t most_digits = 5, longest = 64;
  if (text.empty() || text.size() > longest) return false;
  if (std::ranges::all_of(text, is_digit)) return text.size() <= most_digits;
  const auto fits = [](char c) { return is_letter(c) || c == '_' || c == '-' || c == '.'; };
  return std::ranges::all_of(text, fits) &&
         contains_any(
             lower(text),
             {"error",    "exception", "invalid",        "valid",       "exceed",       "limit",
              "found",    "missing",   "unknown",        "unsupported", "unavailable",  "unauth",
              "denied",   "forbidden", "permission",     "exhausted",   "insufficient", "overload",
              "capacity", "quota",     "billing",        "timeout",     "internal",     "failed",
              "filter",   "policy",    "too_",           "toomany",     "_type",        "_parsing",
              "request",  "expired",   "decommissioned", "deactivated", "cancelled",    "aborted",
              "slow_down"});
}

std::vector<std::string> error_codes(std::string_view body) {
  body = trim(body);
  if (body.starts_with("data:")) body = body.substr(5, body.find('\n') - 5);
  JsonParser parser;
  const Json root = parser.parse(body);
  std::vector<std::string> codes;
  for (const Json error : {root["error"], root.first()["error"], root["response"]["error"],
                           root["choices"].first()["error"], root["detail"].first(), root}) {
    for (const Json field : {error["type"], error["code"], error["status"]}) {
      if (!field) continue;
      const std::string code = field.is_string() ? std::string(field.text()) : field.dump();
      if (code != "error" && is_error_code(code) && std::ranges::count(codes, code) == 0)
        codes.push_back(code);
    }
    if (!codes.empty()) break;
  }
  return codes;
}

// Each is worded so that the same test recognises it, which is how a report chooses its remedy.
std::string_view cause_in(std::string_view message) {
  if (about_context(message)) return "over the context length";
  if (about_model(message)) return "model not found";
  if (about_key(message)) return "the API key was refused";
  if (about_missing_tls(message)) return "plain HTTP was sent to an HTTPS port";
  return contains(message, "overloaded") ? "overloaded" : "";
}

}  // namespace

std::optional<std::string> strip_content(Record& record) {
  if (record.response_id && !is_plain_id(*record.response_id)) record.response_id.reset();
  if (record.model && !is_plain_name(*record.model)) record.model.reset();
  if (record.finish_reason && !is_known_finish_reason(*record.finish_reason))
    record.finish_reason = "other";
  if (!record.error || !record.safe_error) return std::nullopt;
  return std::exchange(record.error, std::exchange(record.safe_error, std::nullopt));
}

bool is_plain_name(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7F; });
}

std::string safe_details(std::string_view body, std::string_view message) {
  std::string details;
  if (const auto codes = error_codes(body); !codes.empty())
    details = " (" + join(codes, ", ") + ")";
  if (const std::string_view cause = cause_in(lower(message)); !cause.empty())
    details.append(": ").append(cause);
  return details;
}

}  // namespace tokenpace::llm
