#include "model/price.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::inline model {
namespace {

double charge(std::int64_t tokens, double per_million) {
  return static_cast<double>(tokens) * per_million / 1e6;
}

const Rates& rates_at(const Rates& base, const std::vector<Price::Tier>& tiers,
                      std::int64_t input_tokens) {
  const Rates* found = &base;
  for (const Price::Tier& tier : tiers) {
    if (input_tokens > tier.above_input_tokens) found = &tier.rates;
  }
  return *found;
}

}  // namespace

Rates Rates::scaled(double input_factor, double output_factor) const {
  const auto times = [](std::optional<double> rate, double factor) {
    return rate ? std::optional(*rate * factor) : std::nullopt;
  };
  return {.input = input * input_factor,
          .output = output * output_factor,
          .cached = times(cached, input_factor),
          .cache_write = times(cache_write, input_factor),
          .reasoning = times(reasoning, output_factor),
          .cache_write_long = times(cache_write_long, input_factor)};
}

const Rates& Price::for_input(std::int64_t tokens) const { return rates_at(rates, tiers, tokens); }

const Price::Service* Price::service(std::string_view tier) const {
  const auto named = [&](std::string_view name) {
    const auto found = std::ranges::find(services, name, &Service::name);
    return found == services.end() ? nullptr : &*found;
  };
  if (const Service* own = named(tier)) return own;
  if (tier == "fast") return named("priority");  // OpenAI's other name for it
  // Providers have many words for their usual tier, and few for those that cost something else.
  constexpr std::array priced_apart{"priority", "flex", "ultrafast", "scale", "batch"};
  return std::ranges::find(priced_apart, tier) == priced_apart.end() ? named("standard") : nullptr;
}

std::optional<Rates> Price::for_reply(const Record& record) const {
  const Billing& billing = record.billing;
  if (billing.other_rates) return std::nullopt;
  const std::int64_t input = record.input_tokens.value_or(0);
  Rates found = for_input(input);
  if (!services.empty() && !billing.service_tier.empty()) {
    const Service* served = service(billing.service_tier);
    if (served == nullptr) return std::nullopt;
    found = rates_at(served->rates, served->tiers, input);
  }
  const auto factor = geographies.find(billing.geography);
  return factor == geographies.end() ? found : found.scaled(factor->second, factor->second);
}

Price parse_price(std::string_view text) {
  const std::string fix =
      "Write USD per million tokens, like input=0.15,cached=0.02,output=0.60 or just 0.15,0.60.";
  const auto parts = split(text, contains(text, "/") ? '/' : ',');
  Rates rates;
  std::optional<double> input;
  std::optional<double> output;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t equals = parts[i].find('=');
    std::string name = lower(trim(parts[i].substr(0, equals)));
    if (equals == std::string_view::npos && parts.size() == 2) name = i == 0 ? "input" : "output";
    std::string_view amount = trim(parts[i].substr(equals + 1));
    if (amount.starts_with('$')) amount.remove_prefix(1);

    std::optional<double>* slot = nullptr;
    if (name == "input") slot = &input;
    if (name == "output") slot = &output;
    if (name == "cached") slot = &rates.cached;
    if (name == "cache_write") slot = &rates.cache_write;
    if (name == "cache_write_long") slot = &rates.cache_write_long;
    const std::optional<double> number = parse_decimal(amount);
    if (slot == nullptr || *slot || !number) {
      throw Error(fmt::format("--price cannot use \"{}\".", parts[i]), fix);
    }
    *slot = number;
  }
  if (!input || !output) throw Error("--price needs both input and output.", fix);
  rates.input = *input;
  rates.output = *output;
  return {.rates = rates};
}

std::optional<double> cost_of(const Price& price, const Record& record) {
  if (!record.input_tokens || !record.output_tokens || record.tokens_estimated) return {};
  const std::int64_t input = *record.input_tokens;
  const std::int64_t output = *record.output_tokens;
  const std::optional<Rates> rates = price.for_reply(record);
  if (!rates) return {};
  const Billing& billing = record.billing;
  const std::int64_t read = std::min(record.cached_tokens.value_or(0), input);
  const std::int64_t written = std::min(record.cache_write_tokens.value_or(0), input - read);
  const std::int64_t kept_long = std::min(billing.long_cache_write_tokens, written);
  const std::int64_t reasoning = std::min(record.reasoning_tokens.value_or(0), output);
  const double write_rate = rates->cache_write.value_or(rates->input);
  const double usd = charge(input - read - written + billing.extra_input_tokens, rates->input) +
                     charge(read, rates->cached.value_or(rates->input)) +
                     charge(written - kept_long, write_rate) +
                     charge(kept_long, rates->cache_write_long.value_or(write_rate)) +
                     charge(output - reasoning + billing.extra_output_tokens, rates->output) +
                     charge(reasoning, rates->reasoning.value_or(rates->output)) +
                     (static_cast<double>(billing.web_searches) * price.per_web_search);
  return std::round(usd * 1e12) / 1e12;
}

double plain_cost(const Price& price, const Tokens& tokens) {
  const Rates& rates = price.for_input(tokens.input);
  return charge(tokens.input, rates.input) + charge(tokens.output, rates.output);
}

double highest_cost(const Price& price, const Tokens& tokens) {
  const Rates& rates = price.for_input(tokens.input);
  return charge(tokens.input,
                std::max({rates.input, rates.cached.value_or(0), rates.cache_write.value_or(0),
                          rates.cache_write_long.value_or(0)})) +
         charge(tokens.output, std::max(rates.output, rates.reasoning.value_or(0)));
}

std::string format_usd(double amount) {
  if (amount >= 999.995) return "$" + format_count(std::llround(amount));
  if (amount >= 0.0995 || amount <= 0) return fmt::format("${:.2f}", amount);
  return fmt::format("${:.{}f}", amount, 1 - static_cast<int>(std::floor(std::log10(amount))));
}

}  // namespace tokenpace::inline model
