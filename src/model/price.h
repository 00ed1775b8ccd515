#pragma once
// A model's prices, and the cost of a request.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/record.h"

namespace tokenpace::inline model {

// USD per million tokens.
struct Rates {
  double input = 0, output = 0;
  std::optional<double> cached, cache_write, reasoning;  // else as input, input and output
  std::optional<double> cache_write_long;                // else as cache_write
  std::optional<double> audio_input, audio_output;       // else such tokens have no price

  [[nodiscard]] Rates scaled(double input_factor, double output_factor) const;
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

  // A price list has every service tier that the model is sold at, "standard" among them, and the
  // rates above are those of the one that the target asks for. The user's own price has none.
  struct Service {
    std::string name;
    Rates rates;
    std::vector<Tier> tiers;

    bool operator==(const Service&) const = default;
  };
  std::vector<Service> services;
  std::map<std::string, double> geographies;  // what confining inference to each multiplies by
  double per_web_search = 0;                  // USD
  // USD, for a model that is not billed by the token.
  std::optional<double> per_audio_minute, per_million_characters, per_request;

  [[nodiscard]] bool by_the_token() const;
  [[nodiscard]] const Rates& for_input(std::int64_t tokens) const;
  // Null where it has no rates for that tier.
  [[nodiscard]] const Service* service(std::string_view tier) const;
  // What this reply's tokens were billed at; nothing where that is unknown.
  [[nodiscard]] std::optional<Rates> for_reply(const Record& record) const;
  bool operator==(const Price&) const = default;
};

// The tokens of one request, or a bound on them.
struct Tokens {
  std::int64_t input = 0, output = 0;
  std::int64_t characters = 0;                     // to be spoken
  double audio_ms = 0;                             // sent and received
  std::int64_t input_audio = 0, output_audio = 0;  // among those tokens
  std::int64_t requests = 1;
  double usd = 0;  // of calls that have been priced already, as for a turn
};

// "input=0.15,cached=0.02,output=0.60", "0.15,0.60" or "per_audio_minute=0.006". Throws Error.
Price parse_price(std::string_view text);

// The names of the amounts in a user's price, and the price that has those amounts. Nothing unless
// it has both input and output, or neither and a price that is not by the token.
std::vector<std::string> price_names();
std::optional<Price> price_from(const std::map<std::string, double>& amounts);

// Does it have a rate for all that such a call is billed for?
bool covers(const Price& price, const Tokens& tokens);

// Nothing where the server reported no usage, or billed it at rates that the price lacks.
std::optional<double> cost_of(const Price& price, const Record& record);
// With nothing read from a cache or written to one.
double plain_cost(const Price& price, const Tokens& tokens);
// With every token at its highest rate.
double highest_cost(const Price& price, const Tokens& tokens);

std::string format_usd(double amount);  // $12.40, $0.0031

}  // namespace tokenpace::inline model
