// Times a semantic lookup, or a router's decision, on questions from standard input: a JSON object
// with a "text" on each line. Prints the median and the p99 in milliseconds.
//
//   technique_costs lookup
//   technique_costs ROUTER

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <random>

#include "base/json_span.h"
#include "gateway/techniques/cache/answer_cache.h"
#include "gateway/techniques/complexity/router.h"
#include "stats/percentile.h"

namespace {

using namespace tokenpace;

std::vector<double> times_of(std::size_t count, const auto& work) {
  std::vector<double> times;
  for (std::size_t i = 0; i < count; ++i) {
    const Instant began = now();
    work(i);
    times.push_back(to_ms(now() - began));
  }
  std::ranges::sort(times);
  return times;
}

// All in one partition, which is the worst case. Each lookup is near one entry, and must find it.
std::vector<double> lookups(const std::vector<std::string>& questions) {
  constexpr std::size_t entries = 100'000, dimensions = 384, asked = 2'000;
  const auto embedding = [](std::size_t entry, float noise) {
    std::mt19937_64 own(entry);
    std::mt19937_64 other(entry + entries);
    std::normal_distribution<float> part;
    std::normal_distribution<float> other_part;
    std::vector<float> parts(dimensions);
    for (float& each : parts) each = part(own) + (noise * other_part(other));
    return parts;
  };
  gateway::cache::AnswerCache answers({.max_mb = 1'000});
  for (std::size_t i = 0; i < entries; ++i) {
    const std::string& question = questions[i % questions.size()];
    answers.put(std::to_string(i), std::make_shared<gateway::cache::Answer>(
                                       gateway::cache::Answer{.body = question, .made_at = now()}));
    answers.describe(std::to_string(i),
                     {"", question, gateway::cache::vector_of(embedding(i, 0)).value(),
                      prompt::fingerprint_of(question)});
  }
  std::vector<std::vector<float>> near(asked);
  for (std::size_t i = 0; i < asked; ++i) near[i] = embedding(i * 50, 0.2F);
  return times_of(asked, [&](std::size_t i) {
    const gateway::cache::Meaning wanted{"", questions[i * 50 % questions.size()],
                                         gateway::cache::vector_of(near[i]).value()};
    if (answers.find_similar(wanted, now()).key != std::to_string(i * 50))
      throw std::runtime_error("a lookup missed its entry");
  });
}

std::vector<double> decisions(const std::vector<std::string>& questions, const std::string& path) {
  const gateway::complexity::Router router = gateway::complexity::read_router(path);
  return times_of(questions.size(), [&](std::size_t i) {
    if (router.hardness_of(questions[i]) > 1) throw std::runtime_error("a hardness is above 1");
  });
}

}  // namespace

int main(int count, char** words) try {
  std::vector<std::string> questions;
  for (std::string line; std::getline(std::cin, line);)
    questions.push_back(scan_object(line)["text"].text());
  if (count != 2 || questions.empty()) throw std::runtime_error("give a mode, and questions");
  const std::string mode = words[1];
  const std::vector<double> times =
      mode == "lookup" ? lookups(questions) : decisions(questions, mode);
  fmt::print("{} {}\n", stats::percentile(times, 50), stats::percentile(times, 99));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
