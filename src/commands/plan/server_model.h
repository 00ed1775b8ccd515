#pragma once
// A small model of one replica of a server. docs/design/plan.md describes it.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tokenpace::plan {

enum class Prefill : std::uint8_t {
  side_by_side,  // no prompt waits for another
  in_turn,
  in_steps,  // in the steps that also generate, as with continuous batching
};
constexpr std::array<std::string_view, 3> names_of(Prefill /*tag*/) {
  return {"side_by_side", "in_turn", "in_steps"};
}

struct ServerModel {
  // How one request differed from the fit.
  struct Noise {
    double wait = 1, pace = 1, stall_ms = 0;
  };

  double fixed_ms = 0, fixed_ms_per_other = 0;  // for each other request that runs
  double prefill_ms = 0;                        // for a token that is not cached
  double prefill_ms_per_context = 0;            // and for each token before it
  double prefill_ms_per_prompt =
      0;  // whatever its length; unlike the fixed delay, it holds up others
  Prefill prefill = Prefill::side_by_side;
  double prefill_blocks = 0;      // the share of generation that stops during a prefill in turn
  double step_tokens = HUGE_VAL;  // the most of prompts that one step reads
  double token_ms = 0, token_ms_per_other = 0, batch_exponent = 1;
  std::optional<std::int64_t> slots;    // absent where no request was seen to wait for one
  std::optional<double> memory_tokens;  // for the prompts and replies of all that run; likewise
  double cache_tokens = 0;              // may be infinite
  std::optional<std::array<double, 3>> usd_per_token;  // not cached, cached and output
  std::vector<Noise> noise{{}};

  // What the measurements could show.
  std::int64_t requests = 0, most_at_once = 0, most_generating = 0;
  std::int64_t often_generating = 0;  // too often to be put down to replies that were held up
  double most_tokens_held = 0;
  double usual_prompt = 0;  // in tokens that were not cached
  bool knows_first_tokens = false, knows_prefill = false, knows_cache = false;
  double speed_error = 0;  // the standard error of its times, as a share

  [[nodiscard]] double token_ms_with(std::int64_t replies) const {
    const auto others = static_cast<double>(std::max<std::int64_t>(replies - 1, 0));
    return token_ms +
           (token_ms_per_other * (batch_exponent == 1 ? others : std::pow(others, batch_exponent)));
  }
};

}  // namespace tokenpace::plan
