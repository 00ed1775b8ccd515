#include "gateway/techniques/complexity/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/json_span.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/words.h"

namespace tokenpace::gateway::complexity {
namespace {

constexpr std::int64_t format_version = 1;
constexpr std::uint32_t measures = 8;  // the first features

float capped(std::ptrdiff_t count, float most) {
  return std::min(static_cast<float>(count), most) / 16;
}

std::string contents_of(const std::string& path) {
  constexpr std::size_t most_bytes = std::size_t{4} << 20U;
  try {
    return read_text_file(path, most_bytes);
  } catch (const Error& error) {
    throw Error(error.what(),
                "Make a router with tokenpace pick FAST STRONG --eval CASES --router FILE.");
  }
}

}  // namespace

std::vector<Feature> features_of(std::string_view question) {
  const std::string text = lower(question.substr(0, Router::most_bytes));
  std::vector<Feature> found;
  found.reserve(text.size() / 2);
  std::bitset<Router::features> present;
  const auto add = [&](std::uint64_t hash) {
    const auto index =
        static_cast<std::uint32_t>(measures + (hash % (Router::features - measures)));
    if (!present[index]) found.push_back({index});
    present[index] = true;
  };
  std::ptrdiff_t numbers = 0;
  std::ptrdiff_t maths = 0;
  std::ptrdiff_t code = 0;
  std::uint64_t earlier = 0;
  for (const std::string_view word : words_of(text)) {
    numbers += is_digit(word[0]) ? 1 : 0;
    if (!is_word_byte(word[0])) {
      maths += contains("=^+*/\\<>", word) ? 1 : 0;
      code += contains("`{};", word) ? 1 : 0;
    }
    const std::uint64_t hash = hash_of(is_digit(word[0]) ? "0" : word);
    add(hash);
    add((std::exchange(earlier, hash) * 31) ^ (hash >> 7U));
  }
  const auto share = static_cast<float>(1 / std::sqrt(found.size()));
  for (Feature& feature : found) feature.value = share;
  const auto length = static_cast<float>((std::log1p(question.size()) - 5.5) / 4);
  found.insert(
      found.end(),
      {{0, 1}, {1, length}, {2, capped(numbers, 16)}, {3, capped(maths, 8)}, {4, capped(code, 8)}});
  return found;
}

double score_of(std::span<const Feature> features, std::span<const float> weights) {
  double score = 0;
  for (const auto& [index, value] : features) score += value * weights[index];
  return score;
}

double Router::hardness_of(std::string_view question) const {
  const double score = score_of(features_of(question), weights);
  const auto above = std::ranges::upper_bound(percentiles, score);
  if (above == percentiles.begin()) return 0;
  if (above == percentiles.end()) return 1;
  const double between = (score - *(above - 1)) / (*above - *(above - 1));
  return (static_cast<double>(above - 1 - percentiles.begin()) + between) /
         static_cast<double>(percentiles.size() - 1);
}

std::string to_json(const Router& router) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().field("tokenpace_router", format_version).field("fast", router.fast);
  json.field("strong", router.strong).field("cases", router.cases).key("percentiles").begin_array();
  for (const double score : router.percentiles) json.value(score);
  json.end_array().key("weights").begin_array();
  for (const float weight : router.weights) json.raw(fmt::format("{:.5g}", weight));
  json.end_array().end_object();
  return out + "\n";
}

Router read_router(const std::string& path) {
  const std::string text = contents_of(path);
  const JsonObject file = scan_object(text);
  const auto version = file["tokenpace_router"].count();
  if (version > format_version)
    throw Error(
        fmt::format("the router {} has format {}, and this tokenpace reads up to format {}.", path,
                    *version, format_version),
        "Use a newer tokenpace, or train it again with this one.");
  Router router{file["fast"].text(), file["strong"].text(), file["cases"].count().value_or(0), {}};
  bool sound = version == format_version;
  const auto number = [&](JsonSpan item) {
    const double value = item.number().value_or(HUGE_VAL);
    sound = sound && std::abs(value) < 1e6;
    return sound ? value : 0;
  };
  for (const JsonSpan item : file["weights"].items())
    router.weights.push_back(static_cast<float>(number(item)));
  for (const JsonSpan item : file["percentiles"].items())
    router.percentiles.push_back(number(item));
  if (sound && router.weights.size() == Router::features && router.percentiles.size() > 1 &&
      std::ranges::is_sorted(router.percentiles))
    return router;
  throw Error(fmt::format("{} is not a router, or is damaged.", path),
              "Make one with tokenpace pick FAST STRONG --eval CASES --router FILE.");
}

}  // namespace tokenpace::gateway::complexity
