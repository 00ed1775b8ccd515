#pragma once
// What providers say about the user's quota, in their headers and their refusals.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/headers.h"
#include "model/record.h"

namespace tokenpace::llm {

struct Allowance {
  std::optional<std::int64_t> limit;
  std::int64_t remaining = 0;
  Duration reset{};  // from the reply until the allowance is full again

  bool operator==(const Allowance&) const = default;
};

struct QuotaReport {
  std::optional<Allowance> requests, tokens, input_tokens, output_tokens;
  std::optional<Duration> retry_after;  // it means something only on a refusal
};

// `date` is our own clock, for a reply that has no Date header.
QuotaReport read_quota(const Headers& headers, WallTime date);

// Whether a refusal was caused by the user's own quota, and not by the server's state. Adds any
// delay that the body names to `report`.
std::optional<QuotaHit> read_refusal(int status, std::string_view body, QuotaReport& report);

}  // namespace tokenpace::llm
