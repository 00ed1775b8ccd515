#include "results/summary/differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tokenpace::results {
namespace {

constexpr std::array<std::string_view, 30> of_the_workload{
    "concurrency",   "rate",          "arrivals",       "ramp_ms",    "input_tokens",
    "output_tokens", "input_lengths", "output_lengths", "cache_mode", "cache_share",
    "connections",   "stream",        "idle_ms",        "prompts",    "prompt_count",
    "trace",         "speed",         "window_from_ms", "steps",      "turns",
    "step_tokens",   "tool_time_ms",  "think_time_ms",  "purpose",    "simulated",
    "tool_messages", "audio",         "batch_size",     "images",     "image_size"};

std::vector<std::pair<std::string_view, std::string>> workload_of(const Conditions& conditions) {
  std::vector<std::pair<std::string_view, std::string>> fields;
  Conditions::fields(conditions, [&](std::string_view name, const auto& field) {
    if (!is_of_the_workload(name)) return;
    std::string& text = fields.emplace_back(name, "").second;
    JsonWriter(text).value(to_value(field));
    if (text == "null") text = "none";
    if (!conditions.knows(name)) text = "unknown";
  });
  return fields;
}

}  // namespace

bool is_of_the_workload(std::string_view condition) {
  return std::ranges::count(of_the_workload, condition) > 0;
}

std::vector<std::string> differences(const Conditions& a, const Conditions& b) {
  const auto first = workload_of(a);
  const auto second = workload_of(b);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i] == second[i]) continue;
    found.push_back(fmt::format("{} {} and {}", first[i].first, first[i].second, second[i].second));
  }
  return found;
}

}  // namespace tokenpace::results
