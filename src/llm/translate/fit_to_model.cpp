#include "llm/translate/fit_to_model.h"

#include <algorithm>

namespace tokenpace::translate {
namespace {

void fit_reasoning(llm::CanonicalRequest& ask, const llm::Destination& to, llm::Written& written) {
  if (to.quirks.no_budget) ask.thinking_budget.reset();
  if (const std::string nearest(llm::nearest_effort(to.quirks, ask.effort));
      nearest != ask.effort) {
    written.note(nearest.empty() ? "drop_effort" : "nearest_effort");
    if (nearest.empty() || ask.effort == "none") ask.thinking_budget.reset();
    ask.effort = nearest;
    ask.thinks = !nearest.empty();
  }
  written.effort = ask.effort;
  const bool budgeted =
      (to.api == Api::anthropic || to.api == Api::gemini) && to.quirks.older_thinking && ask.thinks;
  if (budgeted && !ask.thinking_budget && !ask.effort.empty()) {
    ask.thinking_budget = ask.budget_for_effort();
    written.note("thinking_budget");
  }
  written.budget = budgeted || (to.api == Api::gemini && ask.thinks && ask.thinking_budget);
}

void fit_sampling(llm::CanonicalRequest& ask, const Quirks& quirks, llm::Written& written) {
  const bool has_temperature = std::ranges::any_of(
      ask.sampling, [](const auto& setting) { return setting.first == "temperature"; });
  std::erase_if(ask.sampling, [&](const auto& setting) {
    const std::string_view name = setting.first;
    const bool kept = llm::takes_sampling(quirks, name, ask.thinks) &&
                      !(name == "top_p" && has_temperature && quirks.one_of_temperature_and_top_p);
    if (kept) written.sampling |= llm::sampling_bit(name);
    if (!kept) written.note("drop_" + std::string(name));
    return !kept;
  });
}

void fit_past_reasoning(llm::CanonicalRequest& ask, const Quirks& quirks, llm::Written& written) {
  const auto is_thinking = [](const llm::Part& part) {
    return part.kind == llm::Part::Kind::thinking;
  };
  const bool any = std::ranges::any_of(ask.turns, [&](const llm::Turn& turn) {
    return std::ranges::any_of(turn.parts, is_thinking);
  });
  written.past_reasoning = any && quirks.past_reasoning;
  if (!any || quirks.past_reasoning) return;
  for (llm::Turn& turn : ask.turns) std::erase_if(turn.parts, is_thinking);
  written.note("drop_reasoning");
}

}  // namespace

llm::Written fit_to_model(llm::CanonicalRequest& ask, const llm::Destination& to) {
  llm::Written written;
  fit_reasoning(ask, to, written);
  fit_sampling(ask, to.quirks, written);
  if (to.api != Api::openai_chat) return written;
  fit_past_reasoning(ask, to.quirks, written);
  written.cap = ask.output_cap.has_value();
  written.stream_options = ask.stream && to.quirks.include_usage;
  return written;
}

}  // namespace tokenpace::translate
