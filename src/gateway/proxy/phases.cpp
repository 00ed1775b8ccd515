#include "gateway/proxy/phases.h"

#include "base/hash.h"
#include "gateway/cluster/cluster_admission.h"
#include "gateway/prompt/prefix_chain.h"
#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/routing/eligibility.h"
#include "gateway/techniques/cache/lookup.h"
#include "gateway/techniques/cascade/cascade.h"
#include "gateway/techniques/complexity/complexity.h"
#include "gateway/techniques/compression/compression.h"
#include "gateway/techniques/disaggregation/prefill.h"

namespace tokenpace::gateway {
namespace {

constexpr double fewest_tokens_to_keep_warm = 256;

void compress(RequestContext& order, const config::CompressSettings& settings) {
  auto shorter = compression::compress(order.body, settings);
  if (!shorter) return;
  order.treatment.applied.add(Technique::compression);
  order.treatment.removed_tokens = shorter->newly_removed_bytes / bytes_per_token;
  order.replace_body(std::move(shorter->body));
}

void choose_tier(Worker& worker, RequestContext& order, std::span<const prompt::Block> blocks) {
  const Route& route = *order.route;
  routing::RouteRequest& demand = order.demand;
  const double hardness = complexity::hardness_of(blocks, route.router.get());
  const double strong_share = route.settings.techniques.complexity->strong_share;
  const bool hard = hardness >= 1 || (strong_share > 0 && hardness >= 1 - strong_share);
  order.treatment.complexity = hardness;
  order.treatment.is_simple = !hard;
  order.treatment.applied.add(Technique::complexity);
  demand.preferred = demand.allowed & (hard ? route.complexity.strong : route.complexity.fast);
  if (hard) return;
  worker.commons().dispatcher.exclusively([&] {
    const double ms =
        routing::soonest_ms(demand, demand.allowed & route.complexity.strong, 0.5, now());
    if (ms > 0) order.treatment.strong_wait_ms = ms;
  });
}

// The end of its tools and instructions.
std::optional<routing::PrefixMark> opening_of(const prompt::PrefixChain& chain) {
  std::optional<routing::PrefixMark> found;
  for (std::size_t i = 0; i < chain.marks.size(); ++i) {
    if (chain.ends[i] == nullptr) continue;
    if (chain.ends[i]->role != Role::system) break;
    if (chain.marks[i].tokens >= fewest_tokens_to_keep_warm) found = chain.marks[i];
  }
  return found;
}

std::unique_ptr<net::Session> carry_out(Worker& worker, std::unique_ptr<RequestContext> order,
                                        net::Responder& responder) {
  if (order->route->memory.cache) return cache::look_up(worker, std::move(order), responder);
  shape(worker, *order);
  if (cascade::will_cascade(worker, *order))
    return cascade::cascade(worker, std::move(order), responder, nullptr);
  return std::make_unique<ProxySession>(worker, std::move(order), responder);
}

}  // namespace

void shape(Worker& worker, RequestContext& order) {
  const Route& route = *order.route;
  const config::TechniqueSettings& settings = route.settings.techniques;
  if (!order.generates()) return;
  AppliedTechniques& treatment = order.treatment;
  const bool awaited =
      order.errand != SubrequestKind::keep_warm && !treatment.applied.has(Technique::batch);
  const bool live = awaited && order.errand == SubrequestKind::none;
  if (settings.disaggregate) disaggregation::strip_transfer_fields(order);
  if (settings.compress && awaited) compress(order, *settings.compress);

  const bool tiers = settings.complexity && awaited && order.demand.preferred == 0;
  const bool follows =
      route.follows_prefixes && order.demand.tokens >= prompt::PrefixChain::fewest_tokens;
  if (!tiers && !follows) return;
  const std::vector<prompt::Block> blocks = prompt::blocks_of(order.body);
  if (follows) {
    prompt::PrefixChain chain = prompt::chain_of(blocks, order.prompt_seed());
    if (route.memory.warm && live && !order.has_hosted_tools())
      treatment.opening = opening_of(chain);
    if (route.memory.breaks && live)
      treatment.prefix_break = route.memory.breaks->find(blocks, order.prompt_seed());
    treatment.prefix = std::move(chain.marks);
    order.demand.prefix = treatment.prefix;
  }
  if (tiers) choose_tier(worker, order, blocks);
}

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         const Key* key, net::Responder& responder) {
  SharedState& commons = worker.commons();
  const auto lock = lock_if_large(request.body);
  auto order = std::make_unique<RequestContext>(worker.posting(), std::move(request), key);
  std::optional<Problem> problem = read_call(*order, commons.resources);
  if (!problem && !reserve_for_attempts(*order, 1)) problem = out_of_memory();
  if (problem) {
    refuse(worker, *order, responder, *problem);
    return nullptr;
  }
  return commons.replica != nullptr ? pass_turnstile(worker, std::move(order), responder, carry_out)
                                    : carry_out(worker, std::move(order), responder);
}

}  // namespace tokenpace::gateway
