#include "gateway/proxy/savings.h"

#include <algorithm>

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

}  // namespace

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
    if (context.subrequest != SubrequestKind::provider_batch)
      effects.push_back(of_subrequest(context.subrequest, record));
    return effects;
  }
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
