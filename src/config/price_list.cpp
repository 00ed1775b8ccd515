#include "config/price_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/providers.h"
#include "core/text_file.h"
#include "core/units.h"

namespace tokenpace {
namespace {

constexpr std::size_t max_list_bytes = std::size_t{64} << 20U;

// The list's prices are for one token.
std::optional<double> per_million(Json entry, std::string_view name, std::string_view suffix) {
  auto amount = entry[fmt::format("{}{}", name, suffix)].amount();
  if (!amount) amount = entry[name].amount();
  constexpr double dearest = 1e3;  // as in the configuration, so that every cost is finite
  if (!amount || *amount > dearest) return std::nullopt;
  return std::round(*amount * 1e15) / 1e9;
}

std::optional<Rates> rates_of(Json entry, std::string_view suffix) {
  const auto input = per_million(entry, "input_cost_per_token", suffix);
  const auto output = per_million(entry, "output_cost_per_token", suffix);
  if (!input || !output) return std::nullopt;
  return Rates{.input = *input,
               .output = *output,
               .cached = per_million(entry, "cache_read_input_token_cost", suffix),
               .cache_write = per_million(entry, "cache_creation_input_token_cost", suffix),
               .reasoning = per_million(entry, "output_cost_per_reasoning_token", suffix)};
}

std::optional<Price> price_of(Json entry) {
  const auto rates = rates_of(entry, "");
  if (!rates) return std::nullopt;
  Price price{.rates = *rates};
  entry.for_each_member([&](std::string_view name, Json /*value*/) {
    constexpr std::string_view base = "input_cost_per_token";
    constexpr std::string_view above = "input_cost_per_token_above_";
    constexpr std::string_view unit = "k_tokens";
    if (!name.starts_with(above) || !name.ends_with(unit)) return;
    const auto thousands =
        parse_decimal(name.substr(above.size(), name.size() - above.size() - unit.size()));
    if (!thousands || *thousands > 1e6) return;
    price.tiers.push_back({std::llround(*thousands * 1e3),
                           rates_of(entry, name.substr(base.size())).value_or(*rates)});
  });
  std::ranges::sort(price.tiers, {}, &Price::Tier::above_input_tokens);
  return price;
}

}  // namespace

PriceList::PriceList(const std::string& path)
    : entries_(parser_.parse(read_text_file(path, max_list_bytes))) {
  if (entries_.is_object()) return;
  throw Error(fmt::format("{} is not a price list: it is not one valid JSON object.", path),
              "Give a file in the format of LiteLLM's model_prices_and_context_window.json.");
}

std::optional<Price> PriceList::find(const Target& target) const {
  if (!target.model || target.model == "sample_spec") return std::nullopt;
  const Json bare = entries_[*target.model];
  const Provider* provider = provider_named(target.provider.value_or(""));
  if (provider == nullptr) return price_of(bare);
  for (const std::string_view prefix : {provider->listed_as, provider->name}) {
    if (auto price = price_of(entries_[fmt::format("{}/{}", prefix, *target.model)])) return price;
  }
  // The same model costs something else at another provider.
  const std::string_view seller = bare["litellm_provider"].text();
  return seller.empty() || contains(seller, provider->name) ? price_of(bare) : std::nullopt;
}

}  // namespace tokenpace
