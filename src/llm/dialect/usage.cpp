// Usage in OpenAI's shape, and what compatible providers and resellers change in it.
#include "llm/dialect/parts.h"

namespace tokenpace::llm {
namespace {

// By OpenAI's rule the total is input plus output. xAI and Gemini leave reasoning out of the
// output, and some proxies leave what a cache read or wrote out of the input.
void reconcile_with_total(std::int64_t total, std::optional<std::int64_t> reasoning,
                          ReplyFacts& facts) {
  if (!facts.input_tokens || !facts.output_tokens) return;
  const std::int64_t missing = total - *facts.input_tokens - *facts.output_tokens;
  if (missing <= 0) return;
  if (reasoning > 0 && reasoning <= missing) {
    *facts.output_tokens += *reasoning;
  } else if (missing == facts.cached_tokens.value_or(0) + facts.cache_write_tokens.value_or(0)) {
    *facts.input_tokens += missing;
  } else if (reasoning.value_or(0) == 0 && facts.input_tokens > 0) {
    *facts.output_tokens += missing;
    facts.reasoning_tokens = missing;
  }
}

}  // namespace

void read_cost(Json usage, ReplyFacts& facts) {
  constexpr double ticks_per_dollar = 1e10;
  update(facts.cost_usd, usage["estimated_cost"].amount());      // DeepInfra
  update(facts.cost_usd, usage["cost"]["total_cost"].amount());  // Perplexity
  update(facts.cost_usd, usage["cost"].amount());
  if (const auto ticks = usage["cost_in_usd_ticks"].amount())  // xAI
    facts.cost_usd = *ticks / ticks_per_dollar;
  if (!usage["is_byok"].is_true()) return;
  // With the user's own key at the provider, OpenRouter's cost is only its fee.
  const auto upstream = usage["cost_details"]["upstream_inference_cost"].amount();
  facts.cost_usd =
      upstream ? std::optional(*upstream + usage["cost"].amount().value_or(0)) : std::nullopt;
}

void read_openai_usage(Json usage, const UsageNames& names, ReplyFacts& facts) {
  if (!usage) return;
  const Json input = usage[names.input_details];
  const Json output = usage[names.output_details];
  std::optional<std::int64_t> reasoning = usage["reasoning_tokens"].count();
  update(reasoning, output["reasoning_tokens"].count());
  update(facts.input_tokens, usage[names.input].count());
  update(facts.output_tokens, usage[names.output].count());
  update(facts.reasoning_tokens, reasoning);
  update(facts.cached_tokens, usage["prompt_cache_hit_tokens"].count());  // DeepSeek
  update(facts.cached_tokens, usage["cached_tokens"].count());            // Together, Moonshot
  update(facts.cached_tokens, input["cached_tokens"].count());
  update(facts.cache_write_tokens, usage["cache_creation_input_tokens"].count());  // LiteLLM
  update(facts.cache_write_tokens, input["cache_write_tokens"].count());
  reconcile_with_total(usage["total_tokens"].count().value_or(0), reasoning, facts);
  facts.discarded_tokens = output["rejected_prediction_tokens"].count().value_or(0);
  facts.billing.long_cache_write_tokens =
      input["cache_write_tokens_details"]["ttl_12h_tokens"].count().value_or(0);
  facts.billing.input_audio_tokens = input["audio_tokens"].count().value_or(0);
  facts.billing.output_audio_tokens = output["audio_tokens"].count().value_or(0);
  read_cost(usage, facts);
}

}  // namespace tokenpace::llm
