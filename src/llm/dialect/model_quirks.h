#pragma once
// What each model takes: a table of known models, and what a refusal shows about any other.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "llm/dialect/dialect.h"

namespace tokenpace::llm {

// The members of the sets in Quirks, each a bit in this order.
constexpr std::array<std::string_view, 7> effort_levels{"none", "minimal", "low", "medium",
                                                        "high", "xhigh",   "max"};
constexpr std::array<std::string_view, 5> sampling_settings{
    "temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"};
// 0 for any other name.
std::uint8_t effort_bit(std::string_view effort);
std::uint8_t sampling_bit(std::string_view setting);

// A server's quirks with its model's laid over them, unless that has been done.
Quirks with_models_quirks(Quirks quirks, Api api, std::string_view model);

// The closest that the model takes, which reasons if this does. Empty where it takes none.
std::string_view nearest_effort(const Quirks& quirks, std::string_view effort);
bool takes_sampling(const Quirks& quirks, std::string_view setting, bool thinks);

// The parameters of one request that tokenpace wrote. Only these may be written another way.
struct Written {
  std::string effort;   // also where it was written as a budget
  bool budget = false;  // the reasoning went as a number of tokens
  bool cap = false, stream_options = false, past_reasoning = false, cache_salt = false;
  std::uint8_t sampling = 0;
  std::string changes;  // what was changed to suit the model, for x-tokenpace-applied

  void note(std::string_view change);
};

// Sets the effort of a client's request, in the form that the model takes.
void write_effort(const Dialect& dialect, const Quirks& quirks, BodyEdits& edits,
                  std::string_view effort, Written& written);

// The quirks to try again with, if the error's body refuses something in `written` that has
// another form. An error about a value's range is the client's to mend, and gives nothing.
std::optional<Quirks> corrected_quirks(Quirks quirks, Api api, const Written& written,
                                       std::string_view error);

}  // namespace tokenpace::llm
