#include "gateway/proxy/savings.h"

#include <algorithm>

#include "gateway/proxy/call_cost.h"

namespace tokenpace::gateway {
namespace {

Effect of_affinity(const Attempt& attempt, const Record& record) {
  const routing::Lease& lease = attempt.lease;
  const double share = lease.gained_tokens / lease.features.cached_tokens;
  return saving_on_cached(Technique::affinity,
                          record.cached_tokens ? share * static_cast<double>(*record.cached_tokens)
                                               : lease.gained_tokens,
                          attempt, record);
}

// A subrequest's whole cost is charged to the technique that sent it.
Effect of_subrequest(SubrequestKind subrequest, const Record& record) {
  Effect effect{Technique::semantic_cache, subrequest == SubrequestKind::keep_warm};
  if (subrequest == SubrequestKind::keep_warm) effect.technique = Technique::keep_warm;
  if (subrequest == SubrequestKind::refinement) effect.technique = Technique::cascade;
  if (subrequest != SubrequestKind::refinement && record.cost_usd)
    effect.saved_usd = -*record.cost_usd;
  return effect;
}

Effect of_hedge(const RequestOutcome& outcome, const Record& record) {
  Effect effect{Technique::hedge};
  if (const auto usd = cost_of_outrun(outcome, record)) effect.saved_usd = -*usd;
  effect.won = outcome.answering != nullptr && outcome.answering->is_hedge &&
               std::ranges::any_of(outcome.attempts, &Attempt::outrun);
  for (const Attempt& attempt : outcome.attempts) {
    if (effect.won && attempt.wait_left_ms) effect.saved_ms = attempt.wait_left_ms;
  }
  return effect;
}

}  // namespace

std::optional<double> cost_of_outrun(const RequestOutcome& outcome, const Record& record) {
  const auto estimate = static_cast<std::int64_t>(outcome.context.route_request.tokens);
  std::optional<double> usd;
  for (const Attempt& attempt : outcome.attempts) {
    const Price* price =
        attempt.outrun ? price_of(attempt.upstream_request->upstream(), outcome.context) : nullptr;
    if (price == nullptr) continue;
    usd = usd.value_or(0) + plain_cost(*price, {.input = record.input_tokens.value_or(estimate),
                                                .characters = record.input_characters.value_or(0),
                                                .audio_ms = record.input_audio_ms.value_or(0)});
  }
  return usd;
}

Effect saving_on_cached(Technique technique, double tokens, const Attempt& attempt,
                        const Record& record) {
  Effect effect{technique};
  if (const auto& ms = attempt.lease.ms_per_token)
    effect.saved_ms = tokens * std::max(ms->first - ms->second, 0.0);
  const auto& price = attempt.upstream_request->upstream().target.price;
  if (const auto rates = price && record.cached_tokens ? price->for_reply(record) : std::nullopt)
    effect.saved_usd = tokens * (rates->input - rates->cached.value_or(rates->input)) / 1e6;
  return effect;
}

Techniques techniques_of(const RequestOutcome& outcome) {
  Techniques all = outcome.context.techniques.applied;
  if (outcome.context.subrequest == SubrequestKind::keep_warm) all.add(Technique::keep_warm);
  if (outcome.answering == nullptr) return all;
  all.add(outcome.answering->upstream_request->outbound().techniques);
  if (outcome.answering->lease.gained_tokens > 0) all.add(Technique::affinity);
  if (outcome.answering->side) all.add(outcome.answering->side->technique());
  return all;
}

std::vector<Effect> effects_of(const RequestOutcome& outcome, const Record& record) {
  const RequestContext& context = outcome.context;
  std::vector<Effect> effects = context.techniques.effects;
  if (context.subrequest != SubrequestKind::none) {
    if (context.subrequest != SubrequestKind::provider_batch &&
        context.subrequest != SubrequestKind::verification)
      effects.push_back(of_subrequest(context.subrequest, record));
    return effects;
  }
  if (std::ranges::any_of(outcome.attempts, &Attempt::is_hedge))
    effects.push_back(of_hedge(outcome, record));
  techniques_of(outcome).for_each([&](Technique technique) {
    if (std::ranges::any_of(context.techniques.effects, [&](const Effect& known) {
          return known.technique == technique && known.applied;
        }))
      return;
    const bool estimated = technique == Technique::affinity && outcome.served(record) != nullptr &&
                           !context.techniques.credits_cached_tokens;
    effects.push_back(estimated ? of_affinity(*outcome.answering, record) : Effect{technique});
  });
  return effects;
}

}  // namespace tokenpace::gateway
