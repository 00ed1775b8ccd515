#include "sim/quota.h"

#include <fmt/format.h>

namespace tokenpace::sim {

bool Quota::admit(std::int64_t tokens, Api api, Instant at, Headers& headers) {
  if (at >= window_end_) {
    window_end_ = at + settings_.quota_window;
    requests_ = tokens_ = 0;
  }
  const bool fits = requests_ < settings_.rpm.value_or(INT64_MAX) &&
                    tokens_ + tokens <= settings_.tpm.value_or(INT64_MAX);
  requests_ += fits ? 1 : 0;
  tokens_ += fits ? tokens : 0;

  const auto left = std::chrono::ceil<std::chrono::milliseconds>(window_end_ - at);
  const auto tell = [&](std::string_view kind, std::optional<std::int64_t> limit,
                        std::int64_t used) {
    if (!limit) return;
    const auto name = [&](std::string_view word) {
      return api == Api::anthropic ? fmt::format("anthropic-ratelimit-{}-{}", kind, word)
                                   : fmt::format("x-ratelimit-{}-{}", word, kind);
    };
    headers.push_back({name("limit"), std::to_string(*limit)});
    headers.push_back({name("remaining"), std::to_string(*limit - used)});
    headers.push_back({name("reset"), api == Api::anthropic ? format_time(wall_now() + left)
                                                            : fmt::format("{}ms", left.count())});
  };
  tell("requests", settings_.rpm, requests_);
  tell("tokens", settings_.tpm, tokens_);
  if (!fits)
    headers.push_back(
        {"Retry-After", std::to_string(std::chrono::ceil<std::chrono::seconds>(left).count())});
  return fits;
}

}  // namespace tokenpace::sim
