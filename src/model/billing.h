#pragma once
// What a reply says about its bill, besides its token counts.

#include <cstdint>
#include <string>

namespace tokenpace::inline model {

struct Billing {
  std::string service_tier;  // in the provider's word for it, such as "priority" or "fast"
  std::string geography;     // where inference was confined to, such as "us"
  std::int64_t long_cache_write_tokens = 0;  // those of the writes that are kept for longer
  // Billed, but in neither the prompt's count nor the reply's.
  std::int64_t extra_input_tokens = 0, extra_output_tokens = 0;
  std::int64_t web_searches = 0;
  std::int64_t request_units = 1;  // the requests that it is billed as
  std::int64_t input_audio_tokens = 0, output_audio_tokens = 0;  // among those counts
  bool other_rates = false;  // some tokens were sound, or another model's

  bool operator==(const Billing&) const = default;
};

}  // namespace tokenpace::inline model
