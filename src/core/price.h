#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/record.h"

namespace tokenpace {

// USD per million tokens.
struct Rates {
  double input = 0, output = 0;
  std::optional<double> cached, cache_write, reasoning;  // else as input, input and output

  bool operator==(const Rates&) const = default;
};

struct Price {
  Rates rates;
  // Some providers charge more for the whole of a request whose input is long.
  struct Tier {
    std::int64_t above_input_tokens = 0;
    Rates rates;

    bool operator==(const Tier&) const = default;
  };
  std::vector<Tier> tiers;  // rising

  [[nodiscard]] const Rates& for_input(std::int64_t tokens) const;
  bool operator==(const Price&) const = default;
};

// The tokens of one request, or a bound on them.
struct Tokens {
  std::int64_t input = 0, output = 0;
};

// "input=0.15,cached=0.02,output=0.60", or "0.15,0.60". Throws Error.
Price parse_price(std::string_view text);

// Nothing where the server reported no usage.
std::optional<double> cost_of(const Price& price, const Record& record);
// With nothing read from a cache or written to one.
double plain_cost(const Price& price, const Tokens& tokens);
// With every token at its dearest.
double highest_cost(const Price& price, const Tokens& tokens);

std::string format_usd(double amount);  // $12.40, $0.0031

}  // namespace tokenpace
