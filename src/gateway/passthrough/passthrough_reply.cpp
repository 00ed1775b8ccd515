#include "gateway/passthrough/passthrough_reply.h"

#include <algorithm>

#include "base/json_span.h"

namespace tokenpace::gateway {

std::optional<double> tokens_reported_in(std::string_view tail) {
  const auto count = [&](std::string_view quoted_name) -> std::optional<double> {
    const std::size_t name = tail.rfind(quoted_name);
    if (name == std::string_view::npos) return std::nullopt;
    const std::size_t digits = tail.find_first_not_of(": ", name + quoted_name.size());
    return JsonSpan(tail.substr(std::min(digits, tail.size()), 12)).number();
  };
  for (const std::string_view total : {"\"total_tokens\"", "\"totalTokenCount\""}) {
    if (const auto tokens = count(total); tokens >= 0) return tokens;
  }
  for (const auto& [input, output] : {std::pair{"\"prompt_eval_count\"", "\"eval_count\""},
                                      {"\"tokens_evaluated\"", "\"tokens_predicted\""},
                                      {"\"prompt_tokens\"", "\"completion_tokens\""}}) {
    if (const auto tokens = count(input); tokens >= 0)
      return *tokens + std::max(count(output).value_or(0), 0.0);
  }
  return std::nullopt;
}

void make_results_urls_relative(std::string& json) {
  constexpr std::string_view name = "\"results_url\"";
  for (std::size_t at = 0; (at = json.find(name, at)) != std::string::npos;) {
    at = json.find_first_not_of(": \t\r\n", at + name.size());
    if (at == std::string::npos || json[at] != '"') continue;
    const std::size_t path = json.find("/messages/batches/", ++at);
    if (path < json.find('"', at)) json.replace(at, path - at, "/v1");
  }
}

}  // namespace tokenpace::gateway
