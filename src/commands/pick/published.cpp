#include "commands/pick/published.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/units.h"
#include "base/value.h"

namespace tokenpace::pick {
namespace {

// TTFT at each of these lengths; 0 past the last that is published.
constexpr std::array<double, 6> lengths{500, 2'000, 8'000, 32'000, 100'000, 200'000};
using Curve = std::array<double, 6>;
constexpr Curve gpt_4o{400, 500, 700, 1'200, 3'000, 0};
constexpr Curve sonnet{600, 750, 1'000, 2'000, 5'000, 8'000};
constexpr Curve gemini_pro{500, 550, 700, 1'000, 2'000, 3'500};
// The only figures with a cached prefix. At 500 tokens, providers cache nothing.
constexpr Curve sonnet_cached{600, 450, 500, 600, 700, 0};

struct Model {
  std::string_view name, provider;
  double p50_ms, p95_ms, tps_low, tps_high;  // at 500 tokens in; 0 where not published
  const Curve* curve = nullptr;
};
constexpr std::array<Model, 13> models{{
    {"Llama 3.1 8B", "Groq", 120, 250, 800, 1'200},
    {"Llama 3.1 70B", "Groq", 200, 400, 250, 400},
    {"Llama 3.1 70B", "Together AI", 350, 900, 0, 0},
    {"Gemini 2.5 Flash", "Google", 250, 600, 300, 500},
    {"Gemini 2.5 Pro", "Google", 500, 1'500, 60, 120, &gemini_pro},
    {"GPT-4o-mini", "OpenAI", 300, 800, 100, 200},
    {"GPT-4.1-mini", "OpenAI", 280, 750, 120, 220},
    {"GPT-4o", "OpenAI", 400, 1'200, 60, 100, &gpt_4o},
    {"GPT-4.1", "OpenAI", 350, 1'000, 70, 110},
    {"Claude Haiku 3.5", "Anthropic", 400, 1'000, 80, 150},
    {"Claude Sonnet 4", "Anthropic", 600, 2'000, 50, 90, &sonnet},
    {"Claude Opus 4", "Anthropic", 1'500, 5'000, 30, 60},
    {"Mistral Large 2", "Mistral", 500, 1'300, 60, 100},
}};

// Linear between the points, and extrapolated from the last two beyond them.
double at_length(const Curve& curve, double tokens) {
  std::size_t i = 1;
  while (i + 1 < lengths.size() && curve.at(i + 1) > 0 && tokens > lengths.at(i)) ++i;
  return std::lerp(curve.at(i - 1), curve.at(i),
                   std::max(tokens - lengths.at(i - 1), 0.0) / (lengths.at(i) - lengths.at(i - 1)));
}

double factor_for(const Model& model, const PublishedQuestion& question) {
  constexpr double least_cached = 1'024;
  const auto tokens = static_cast<double>(question.input_tokens);
  const auto growth = [&](const Curve& curve) { return at_length(curve, tokens) / curve[0]; };
  const double cold = model.curve != nullptr
                          ? growth(*model.curve)
                          : (growth(gpt_4o) + growth(sonnet) + growth(gemini_pro)) / 3;
  return question.warm && tokens >= least_cached ? std::min(cold, growth(sonnet_cached)) : cold;
}

std::optional<double> figure_for(const Clause& clause, const PublishedEstimate& estimate,
                                 double output_tokens) {
  const bool median = clause.percentile <= 50;
  const double ttft = median ? estimate.ttft_p50_ms : estimate.ttft_p95_ms;
  if (clause.metric == Metric::ttft || clause.metric == Metric::ttfo) return ttft;
  if (clause.metric == Metric::task) return median ? estimate.total_p50_ms : estimate.total_p95_ms;
  if (!estimate.tps_low || clause.metric == Metric::gap) return std::nullopt;
  const double tps = median ? (*estimate.tps_low + *estimate.tps_high) / 2 : *estimate.tps_low;
  if (clause.metric == Metric::total) return ttft + (1e3 * output_tokens / tps);
  return clause.metric == Metric::tps ? tps : 1e3 / tps;
}

void hold_to(const Clause& clause, PublishedEstimate& estimate, double output_tokens) {
  const bool floor = clause.metric == Metric::tps;
  const std::optional<double> figure = figure_for(clause, estimate, output_tokens);
  const auto text = [&](double value) {
    return floor ? format_number(value) + " /s" : format_ms(value);
  };
  const bool missed = figure && (floor ? *figure < clause.limit : *figure > clause.limit);
  // A miss at p95 is a miss further out, but says nothing of p90.
  const bool settled = figure && (missed ? clause.percentile <= 50 || clause.percentile >= 95
                                         : clause.percentile <= 95);
  if (!settled) {
    estimate.verdict = std::max(estimate.verdict, results::Verdict::undecided);
    estimate.reasons.push_back(
        fmt::format("no figure for {} at p{:g}", name_of(clause.metric), clause.percentile));
  } else if (missed) {
    estimate.verdict = results::Verdict::fail;
    estimate.reasons.push_back(fmt::format("{} misses by {}", name_of(clause.metric),
                                           text(std::abs(*figure - clause.limit))));
  }
}

}  // namespace

std::vector<PublishedEstimate> estimate_from_published(const PublishedQuestion& question) {
  const auto output = static_cast<double>(question.output_tokens);
  const auto steps = static_cast<double>(question.steps);
  std::vector<PublishedEstimate> estimates;
  for (const Model& model : models) {
    const double factor = factor_for(model, question);
    PublishedEstimate& estimate =
        estimates.emplace_back(PublishedEstimate{.model = std::string(model.name),
                                                 .provider = std::string(model.provider),
                                                 .ttft_p50_ms = factor * model.p50_ms,
                                                 .ttft_p95_ms = factor * model.p95_ms,
                                                 .own_curve = model.curve != nullptr});
    if (model.tps_low > 0) {
      const double tools_ms = (steps - 1) * question.tool_time_ms;
      estimate.tps_low = model.tps_low;
      estimate.tps_high = model.tps_high;
      estimate.total_p50_ms =
          tools_ms +
          (steps * (estimate.ttft_p50_ms + (2e3 * output / (model.tps_low + model.tps_high))));
      estimate.total_p95_ms =
          tools_ms + (steps * (estimate.ttft_p95_ms + (1e3 * output / model.tps_low)));
    }
    for (const Clause& clause : parse_budget(question.budget.value_or("batch")).clauses) {
      if (clause.metric != Metric::success) hold_to(clause, estimate, output);
    }
  }
  std::ranges::sort(estimates, {}, [&](const PublishedEstimate& each) {
    return std::tuple(each.verdict,
                      question.steps > 1 ? each.total_p50_ms.value_or(HUGE_VAL) : each.ttft_p50_ms,
                      each.ttft_p95_ms, each.model);
  });
  return estimates;
}

}  // namespace tokenpace::pick
