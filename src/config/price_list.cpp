#include "config/price_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "config/providers.h"

namespace tokenpace::config {
namespace {

constexpr std::size_t max_list_bytes = std::size_t{64} << 20U;

constexpr std::string_view input_key = "input_cost_per_token", output_key = "output_cost_per_token";
constexpr double dearest = 1e3;  // as in the configuration, so that every cost is finite

// The list's prices are per token.
std::optional<double> per_million(Json entry, std::string_view name, std::string_view suffix) {
  const Json cost = entry[fmt::format("{}{}", name, suffix)];
  // A list that was made from YAML has 1e-6 as text.
  const auto amount = cost.is_string() ? JsonParser().parse(cost.text()).amount() : cost.amount();
  if (!amount || *amount > dearest) return std::nullopt;
  return std::round(*amount * 1e15) / 1e9;
}

double factor_between(double from, double to) { return from > 0 ? to / from : 1; }

// The rates whose keys end in `suffix`. Any that the entry lacks follow `base`: a cache's in
// proportion to the input's, and reasoning's to the output's.
Rates rates_of(Json entry, std::string_view suffix, const Rates& base) {
  const double input = per_million(entry, input_key, suffix).value_or(base.input);
  const double output = per_million(entry, output_key, suffix).value_or(base.output);
  Rates rates = base.scaled(factor_between(base.input, input), factor_between(base.output, output));
  rates.input = input;
  rates.output = output;
  for (const auto& [rate, name] :
       {std::pair{&Rates::cached, "input_cost_per_token_cache_hit"},
        {&Rates::cached, "cache_read_input_token_cost"},
        {&Rates::cache_write, "cache_creation_input_token_cost"},
        {&Rates::cache_write_long, "cache_creation_input_token_cost_above_1hr"},
        {&Rates::cache_write_long, "cache_creation_input_token_cost_above_12hr"},
        {&Rates::reasoning, "output_cost_per_reasoning_token"},
        {&Rates::audio_input, "input_cost_per_audio_token"},
        {&Rates::audio_output, "output_cost_per_audio_token"}}) {
    if (const auto listed = per_million(entry, name, suffix)) rates.*rate = listed;
  }
  return rates;
}

std::string long_input_suffix(std::int64_t tokens) {
  return fmt::format("_above_{}k_tokens", tokens / 1'000);
}

std::optional<Price::Service> standard_of(Json entry) {
  // Some entries give each range of input lengths an object of its own.
  const Json ranges = entry["tiered_pricing"];
  const Json base = entry[input_key] ? entry : ranges.first();
  const bool has_output =
      per_million(base, output_key, "") || is_one_of(entry["mode"].text(), {"embedding", "rerank"});
  if (!per_million(base, input_key, "") || !has_output) return std::nullopt;
  Price::Service standard{"standard", rates_of(base, "", {})};
  ranges.for_each_item([&](Json range) {
    if (const auto from = range["range"].first().count(); from > 0)
      standard.tiers.push_back({from.value_or(0), rates_of(range, "", standard.rates)});
  });
  entry.for_each_member([&](std::string_view name, Json /*value*/) {
    constexpr std::string_view above = "input_cost_per_token_above_";
    constexpr std::string_view unit = "k_tokens";
    if (!name.starts_with(above) || !name.ends_with(unit)) return;
    const auto thousands =
        parse_decimal(name.substr(above.size(), name.size() - above.size() - unit.size()));
    if (!thousands || *thousands > 1e6) return;
    standard.tiers.push_back({std::llround(*thousands * 1e3),
                              rates_of(entry, name.substr(input_key.size()), standard.rates)});
  });
  std::ranges::sort(standard.tiers, {}, &Price::Tier::above_input_tokens);
  return standard;
}

// Where the entry has no rates for long inputs at this tier, they rise as the standard ones do.
Price::Service service_of(Json entry, const std::string& name, const Rates& rates,
                          const Price::Service& standard) {
  Price::Service service{name, rates};
  for (const Price::Tier& tier : standard.tiers) {
    const Rates in_proportion =
        tier.rates.scaled(factor_between(standard.rates.input, rates.input),
                          factor_between(standard.rates.output, rates.output));
    service.tiers.push_back(
        {tier.above_input_tokens,
         rates_of(entry, long_input_suffix(tier.above_input_tokens) + "_" + name, in_proportion)});
  }
  return service;
}

std::string tier_asked_by(const Target& target) {
  std::string tier;
  for (const auto& [name, json] : target.extra_body) {
    if (name == "speed" && json == R"("fast")") return "fast";
    if (name == "service_tier" || name == "serviceTier") tier = lower(json);
  }
  std::erase(tier, '"');
  return tier;
}

// An entry may give the same price in several units, of which the one that can always be measured
// comes first.
std::optional<Price> price_by_use(Json entry, Operation operation) {
  const auto usd = [&](std::string_view name, double units) -> std::optional<double> {
    const double amount = per_million(entry, name, "").value_or(0);
    return amount > 0 ? std::optional(amount * units / 1e6) : std::nullopt;
  };
  constexpr double minute = 60;
  const bool has_tokens = per_million(entry, input_key, "") > 0;
  Price price;
  if (operation == Operation::rerank) price.per_request = usd("input_cost_per_query", 1);
  if (operation == Operation::transcription && !has_tokens)
    price.per_audio_minute = usd("input_cost_per_second", minute);
  if (operation == Operation::speech) {
    price.per_million_characters = usd("input_cost_per_character", 1e6);
    if (!price.per_million_characters)
      price.per_audio_minute = usd("output_cost_per_second", minute);
  }
  return price.by_the_token() ? std::nullopt : std::optional(price);
}

std::optional<Price> price_of(Json entry, const Target& target) {
  if (auto price = price_by_use(entry, operation_of(target.api))) return price;
  const auto standard = standard_of(entry);
  if (!standard) return std::nullopt;
  Price price{.services = {*standard}};
  for (const std::string name : {"priority", "flex", "ultrafast", "balanced"}) {
    if (!per_million(entry, input_key, "_" + name)) continue;
    price.services.push_back(
        service_of(entry, name, rates_of(entry, "_" + name, standard->rates), *standard));
  }
  // Anthropic's fast mode and its US-only inference multiply every rate.
  const Json factors = entry["provider_specific_entry"];
  if (const auto factor = factors["fast"].amount(); factor && *factor <= dearest) {
    price.services.push_back(
        service_of(entry, "fast", standard->rates.scaled(*factor, *factor), *standard));
  }
  if (const auto factor = factors["us"].amount(); factor && *factor <= dearest)
    price.geographies["us"] = *factor;
  const Json search = entry["search_context_cost_per_query"]["search_context_size_medium"];
  price.per_web_search = std::min(search.amount().value_or(0), dearest);

  const Price::Service* asked = price.service(tier_asked_by(target));
  if (asked == nullptr) return std::nullopt;
  price.rates = asked->rates;
  price.tiers = asked->tiers;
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
  if (provider == nullptr) return price_of(bare, target);
  for (const std::string_view prefix : {provider->listed_as, provider->name}) {
    if (auto price = price_of(entries_[fmt::format("{}/{}", prefix, *target.model)], target))
      return price;
  }
  // The same model costs something else at another provider.
  const std::string_view seller = bare["litellm_provider"].text();
  return seller.empty() || contains(seller, provider->name) ? price_of(bare, target) : std::nullopt;
}

}  // namespace tokenpace::config
