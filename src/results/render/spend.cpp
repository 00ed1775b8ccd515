#include "results/render/spend.h"

#include <fmt/format.h>

#include <cmath>

#include "base/units.h"
#include "model/price.h"
#include "results/render/json_parts.h"

namespace tokenpace::results {
namespace {

std::int64_t whole(double amount) { return std::llround(std::min(amount, 9e18)); }

std::string sentence(const Estimate& estimate) {
  const std::string cost = estimate.cost_usd ? "about " + format_usd(*estimate.cost_usd)
                                             : "at an unknown price (give --price or --prices)";
  const std::string tokens =
      fmt::format("about {} tokens in and {} out, {}", format_count(whole(estimate.input_tokens)),
                  format_count(whole(estimate.output_tokens)), cost);
  const std::string requests = count_of(whole(estimate.requests), "request");
  if (!estimate.bounded) {
    return fmt::format("{}: the number of requests depends on its speed. Each {} take {}.",
                       estimate.target, requests, tokens);
  }
  return fmt::format("{}: {}{}, {}.", estimate.target, estimate.exact_count ? "" : "at most ",
                     requests, tokens);
}

}  // namespace

std::string render_estimates(std::span<const Estimate> estimates, const Style& style) {
  std::string out;
  double total = 0;
  bool known = estimates.size() > 1;
  for (const Estimate& estimate : estimates) {
    out +=
        style.paragraph(Color::bold, out.empty() ? "Estimate  " : "          ", sentence(estimate));
    total += estimate.cost_usd.value_or(0);
    known = known && estimate.cost_usd && estimate.bounded;
  }
  return known ? out + "          In all, about " + format_usd(total) + ".\n" : out;
}

std::string render_estimates_json(std::span<const Estimate> estimates) {
  JsonOutput json;
  json.field("dry_run", true);
  json.objects("estimates", estimates, [&](const Estimate& estimate) {
    json.text("target", estimate.target).field("hosted", estimate.hosted);
    json.field("bounded", estimate.bounded).field("requests", whole(estimate.requests));
    json.field("input_tokens", whole(estimate.input_tokens))
        .field("output_tokens", whole(estimate.output_tokens));
    json.field("cost_usd", tidy_usd(estimate.cost_usd));
  });
  return json.finish();
}

}  // namespace tokenpace::results
