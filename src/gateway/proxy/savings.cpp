#include "gateway/proxy/savings.h"

#include <algorithm>
#include <bit>

namespace tokenpace::gateway {
namespace {

// The saving on tokens that came from the target's cache.
Effect of_cached(Technique technique, double tokens, const Attempt& attempt, const Record& record) {
  Effect effect{technique};
  if (const auto& ms = attempt.lease.ms_per_token)
    effect.saved_ms = tokens * std::max(ms->first - ms->second, 0.0);
  const auto& price = attempt.upstream_request->upstream().target.price;
  if (const auto rates = price && record.cached_tokens ? price->for_reply(record) : std::nullopt)
    effect.saved_usd = tokens * (rates->input - rates->cached.value_or(rates->input)) / 1e6;
  return effect;
}

Effect of_markers(const Attempt& attempt, const Record& record) {
  // OpenAI caches without being asked, so the gain from a cache key is unknown.
  if (attempt.upstream_request->outbound().api != Api::anthropic || !record.input_tokens)
    return {Technique::cache_markers};
  Effect effect = of_cached(Technique::cache_markers,
                            static_cast<double>(record.cached_tokens.value_or(0)), attempt, record);
  const auto& price = attempt.upstream_request->upstream().target.price;
  if (const auto cost = price ? cost_of(*price, record) : std::nullopt) {
    const Record unmarked{.input_tokens = record.input_tokens,
                          .output_tokens = record.output_tokens,
                          .reasoning_tokens = record.reasoning_tokens,
                          .billing = record.billing};
    effect.saved_usd = cost_of(*price, unmarked).value_or(*cost) - *cost;
  }
  return effect;
}

Effect of_affinity(const Attempt& attempt, const Record& record) {
  const routing::Lease& lease = attempt.lease;
  const double share = lease.gained_tokens / lease.features.cached_tokens;
  return of_cached(Technique::affinity,
                   record.cached_tokens ? share * static_cast<double>(*record.cached_tokens)
                                        : lease.gained_tokens,
                   attempt, record);
}

Effect of_compression(const RequestContext& context, const Attempt& attempt) {
  Effect effect{Technique::compression};
  const std::int64_t tokens = context.techniques.removed_tokens;
  if (const auto& ms = attempt.lease.ms_per_token)
    effect.saved_ms = static_cast<double>(tokens) * ms->first;
  if (const auto& price = attempt.upstream_request->upstream().target.price)
    effect.saved_usd = plain_cost(*price, {.input = tokens});
  return effect;
}

Effect of_complexity(const RequestContext& context, const Attempt& attempt, const Record& record) {
  Effect effect{Technique::complexity};
  const Route& route = *context.route;
  if (!context.techniques.is_simple ||
      (route.complexity.fast & routing::bit(attempt.lease.index)) == 0)
    return effect;
  if (context.techniques.strong_wait_ms && record.ttft_ms)
    effect.saved_ms = *context.techniques.strong_wait_ms -
                      (*record.ttft_ms - to_ms(attempt.lease.at - context.request.at));
  const auto& strong = route.upstreams[std::countr_zero(route.complexity.strong)]->target.price;
  const auto& own = attempt.upstream_request->upstream().target.price;
  const auto would = strong ? cost_of(*strong, record) : std::nullopt;
  if (would && own) effect.saved_usd = *would - cost_of(*own, record).value_or(0);
  return effect;
}

Effect effect_of(Technique technique, const RequestOutcome& outcome, const Record& record) {
  if (outcome.answering == nullptr || record.status != Status::ok) return {technique};
  const Attempt& attempt = *outcome.answering;
  switch (technique) {
    case Technique::affinity:
      // The same tokens are not credited twice.
      return attempt.upstream_request->outbound().techniques.has(Technique::cache_markers) &&
                     attempt.upstream_request->outbound().api == Api::anthropic
                 ? Effect{technique}
                 : of_affinity(attempt, record);
    case Technique::cache_markers:
      return of_markers(attempt, record);
    case Technique::compression:
      return of_compression(outcome.context, attempt);
    case Technique::complexity:
      return of_complexity(outcome.context, attempt, record);
    default:
      return {technique};
  }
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

}  // namespace

Techniques techniques_of(const RequestOutcome& outcome) {
  Techniques all = outcome.context.techniques.applied;
  if (outcome.context.subrequest == SubrequestKind::keep_warm) all.add(Technique::keep_warm);
  if (outcome.answering == nullptr) return all;
  all.add(outcome.answering->upstream_request->outbound().techniques);
  if (outcome.answering->lease.gained_tokens > 0) all.add(Technique::affinity);
  if (outcome.answering->split) all.add(Technique::disaggregation);
  return all;
}

std::vector<Effect> effects_of(const RequestOutcome& outcome, const Record& record) {
  const RequestContext& context = outcome.context;
  std::vector<Effect> effects = context.techniques.effects;
  if (context.subrequest != SubrequestKind::none) {
    if (context.subrequest != SubrequestKind::handover)
      effects.push_back(of_subrequest(context.subrequest, record));
    return effects;
  }
  techniques_of(outcome).for_each([&](Technique technique) {
    if (std::ranges::none_of(context.techniques.effects, [&](const Effect& known) {
          return known.technique == technique && known.applied;
        }))
      effects.push_back(effect_of(technique, outcome, record));
  });
  return effects;
}

}  // namespace tokenpace::gateway
