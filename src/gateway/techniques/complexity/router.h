#pragma once

// The trained model for complexity routing, and its file.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::gateway::complexity {

// A logistic model of whether the fast model gets a question wrong, over hashed words, pairs of
// words, and a few measures. How those are made is part of its file's format.
struct Router {
  static constexpr std::uint32_t features = 1U << 14U;
  static constexpr std::size_t most_bytes = 2'048;  // of a question, that it reads

  std::string fast, strong;  // the targets that it was trained on
  std::int64_t cases = 0;
  std::vector<float> weights = std::vector<float>(features);
  std::vector<double> percentiles;  // of the scores of cases that it had not seen, rising

  // The share of such cases that were easier.
  [[nodiscard]] double hardness_of(std::string_view question) const;
};

struct Feature {
  std::uint32_t index = 0;
  float value = 0;
};
std::vector<Feature> features_of(std::string_view question);
double score_of(std::span<const Feature> features, std::span<const float> weights);

std::string to_json(const Router& router);
Router read_router(const std::string& path);  // Throws Error.

}  // namespace tokenpace::gateway::complexity
