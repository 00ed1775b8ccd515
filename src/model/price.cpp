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

bool charges_for_use(const Price& price) {
  return price.per_audio_minute || price.per_million_characters || price.per_request;
}

double use_charge(const Price& price, const Tokens& use) {
  constexpr double ms_a_minute = 60'000;
  return (use.audio_ms / ms_a_minute * price.per_audio_minute.value_or(0)) +
         charge(use.characters, price.per_million_characters.value_or(0)) +
         (static_cast<double>(use.requests) * price.per_request.value_or(0));
}

std::optional<double> use_cost(const Price& price, const Record& record) {
  if (!charges_for_use(price)) return 0;
  // There is no telling how much of a call that failed was billed.
  if (record.status != Status::ok ||
      (price.per_audio_minute && !record.input_audio_ms && !record.output_audio_ms) ||
      (price.per_million_characters && !record.input_characters))
    return std::nullopt;
  return use_charge(
      price, {.characters = record.input_characters.value_or(0),
              .audio_ms = record.input_audio_ms.value_or(0) + record.output_audio_ms.value_or(0),
              .requests = record.billing.request_units});
}

std::optional<double> token_cost(const Price& price, const Record& record) {
  if (!record.input_tokens || !record.output_tokens || record.tokens_estimated) return {};
  const std::optional<Rates> rates = price.for_reply(record);
  if (!rates) return {};
  const Billing& billing = record.billing;
  const std::int64_t read = std::min(record.cached_tokens.value_or(0), *record.input_tokens);
  // What was cached is taken to be text first, which is the dearer reading.
  const std::int64_t heard = std::min(billing.input_audio_tokens, *record.input_tokens - read);
  const std::int64_t spoken = std::min(billing.output_audio_tokens, *record.output_tokens);
  if ((billing.input_audio_tokens > 0 && !rates->audio_input) ||
      (spoken > 0 && !rates->audio_output))
    return {};
  const std::int64_t input = *record.input_tokens - heard;
  const std::int64_t output = *record.output_tokens - spoken;
  const std::int64_t written = std::min(record.cache_write_tokens.value_or(0), input - read);
  const std::int64_t kept_long = std::min(billing.long_cache_write_tokens, written);
  const std::int64_t reasoning = std::min(record.reasoning_tokens.value_or(0), output);
  const double write_rate = rates->cache_write.value_or(rates->input);
  return charge(input - read - written + billing.extra_input_tokens, rates->input) +
         charge(read, rates->cached.value_or(rates->input)) +
         charge(written - kept_long, write_rate) +
         charge(kept_long, rates->cache_write_long.value_or(write_rate)) +
         charge(output - reasoning + billing.extra_output_tokens, rates->output) +
         charge(reasoning, rates->reasoning.value_or(rates->output)) +
         charge(heard, rates->audio_input.value_or(0)) +
         charge(spoken, rates->audio_output.value_or(0)) +
         (static_cast<double>(billing.web_searches) * price.per_web_search);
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
          .cache_write_long = times(cache_write_long, input_factor),
          .audio_input = times(audio_input, input_factor),
          .audio_output = times(audio_output, output_factor)};
}

bool Price::by_the_token() const { return !charges_for_use(*this) || rates != Rates{}; }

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

std::vector<std::string> price_names() {
  return {
      "input",       "cached",       "cache_write",      "cache_write_long",       "output",
      "audio_input", "audio_output", "per_audio_minute", "per_million_characters", "per_request"};
}

std::optional<Price> price_from(const std::map<std::string, double>& amounts) {
  const auto given = [&](const char* name) {
    const auto found = amounts.find(name);
    return found == amounts.end() ? std::nullopt : std::optional(found->second);
  };
  const Price price{.rates = {.input = given("input").value_or(0),
                              .output = given("output").value_or(0),
                              .cached = given("cached"),
                              .cache_write = given("cache_write"),
                              .cache_write_long = given("cache_write_long"),
                              .audio_input = given("audio_input"),
                              .audio_output = given("audio_output")},
                    .per_audio_minute = given("per_audio_minute"),
                    .per_million_characters = given("per_million_characters"),
                    .per_request = given("per_request")};
  const bool only_by_use = !amounts.empty() && std::ranges::all_of(amounts, [](const auto& amount) {
    return amount.first.starts_with("per_");
  });
  return only_by_use || (given("input") && given("output")) ? std::optional(price) : std::nullopt;
}

Price parse_price(std::string_view text) {
  const std::string fix =
      "Write USD per million tokens, like input=0.15,cached=0.02,output=0.60 or just 0.15,0.60. "
      "Embeddings have output=0. Other prices are audio_input, audio_output, per_audio_minute, "
      "per_million_characters and per_request.";
  const auto parts = split(text, contains(text, "/") ? '/' : ',');
  const std::vector<std::string> names = price_names();
  std::map<std::string, double> amounts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t equals = parts[i].find('=');
    std::string name = lower(trim(parts[i].substr(0, equals)));
    if (equals == std::string_view::npos && parts.size() == 2) name = i == 0 ? "input" : "output";
    std::string_view amount = trim(parts[i].substr(equals + 1));
    if (amount.starts_with('$')) amount.remove_prefix(1);
    const std::optional<double> number = parse_decimal(amount);
    if (!number || std::ranges::count(names, name) == 0 || !amounts.emplace(name, *number).second)
      throw Error(fmt::format("--price cannot use \"{}\".", parts[i]), fix);
  }
  if (auto price = price_from(amounts)) return *price;
  throw Error("--price needs both input and output.", fix);
}

bool covers(const Price& price, const Tokens& tokens) {
  if ((price.per_audio_minute && tokens.audio_ms <= 0) ||
      (price.per_million_characters && tokens.characters == 0))
    return false;
  const Rates& rates = price.for_input(tokens.input);
  if (!price.by_the_token() || (rates.input == 0 && rates.output == 0)) return true;
  return tokens.input + tokens.output > 0 && (tokens.input_audio == 0 || rates.audio_input) &&
         (tokens.output_audio == 0 || rates.audio_output);
}

std::optional<double> cost_of(const Price& price, const Record& record) {
  const std::optional<double> for_tokens = price.by_the_token() ? token_cost(price, record) : 0;
  const std::optional<double> for_use = use_cost(price, record);
  if (!for_tokens || !for_use) return std::nullopt;
  return std::round((*for_tokens + *for_use) * 1e12) / 1e12;
}

double plain_cost(const Price& price, const Tokens& tokens) {
  const Rates& rates = price.for_input(tokens.input);
  return charge(tokens.input - tokens.input_audio, rates.input) +
         charge(tokens.input_audio, rates.audio_input.value_or(rates.input)) +
         charge(tokens.output - tokens.output_audio, rates.output) +
         charge(tokens.output_audio, rates.audio_output.value_or(rates.output)) +
         use_charge(price, tokens) + tokens.usd;
}

double highest_cost(const Price& price, const Tokens& tokens) {
  const Rates& rates = price.for_input(tokens.input);
  const double input =
      std::max({rates.input, rates.cached.value_or(0), rates.cache_write.value_or(0),
                rates.cache_write_long.value_or(0)});
  const double output = std::max(rates.output, rates.reasoning.value_or(0));
  return charge(tokens.input - tokens.input_audio, input) +
         charge(tokens.input_audio, std::max(input, rates.audio_input.value_or(0))) +
         charge(tokens.output - tokens.output_audio, output) +
         charge(tokens.output_audio, std::max(output, rates.audio_output.value_or(0))) +
         use_charge(price, tokens) + tokens.usd;
}

std::string format_usd(double amount) {
  if (amount >= 999.995) return "$" + format_count(std::llround(amount));
  if (amount >= 0.0995 || amount <= 0) return fmt::format("${:.2f}", amount);
  return fmt::format("${:.{}f}", amount, 1 - static_cast<int>(std::floor(std::log10(amount))));
}

}  // namespace tokenpace::inline model
