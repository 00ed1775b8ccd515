#include "gateway/proxy/phases.h"

#include "base/hash.h"
#include "gateway/proxy/cluster_admission.h"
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

void compress(RequestContext& context, const config::CompressSettings& settings) {
  auto shorter = compression::compress(context.body, settings);
  if (!shorter) return;
  context.techniques.applied.add(Technique::compression);
  context.techniques.removed_tokens = shorter->newly_removed_bytes / bytes_per_token;
  context.replace_body(std::move(shorter->body));
}

void choose_tier(Worker& worker, RequestContext& context, std::span<const prompt::Block> blocks) {
  const Route& route = *context.route;
  routing::RouteRequest& route_request = context.route_request;
  const double hardness = complexity::hardness_of(blocks, route.router.get());
  const double strong_share = route.settings.techniques.complexity->strong_share;
  const bool hard = hardness >= 1 || (strong_share > 0 && hardness >= 1 - strong_share);
  context.techniques.complexity = hardness;
  context.techniques.is_simple = !hard;
  context.techniques.applied.add(Technique::complexity);
  route_request.preferred =
      route_request.allowed & (hard ? route.complexity.strong : route.complexity.fast);
  if (hard) return;
  worker.shared_state().dispatcher.exclusively([&] {
    const double ms = routing::soonest_ms(
        route_request, route_request.allowed & route.complexity.strong, 0.5, now());
    if (ms > 0) context.techniques.strong_wait_ms = ms;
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

std::unique_ptr<net::Session> carry_out(Worker& worker, std::unique_ptr<RequestContext> context,
                                        net::Responder& responder) {
  if (context->route->memory.cache) return cache::look_up(worker, std::move(context), responder);
  shape(worker, *context);
  if (cascade::will_cascade(worker, *context))
    return cascade::cascade(worker, std::move(context), responder, nullptr);
  return std::make_unique<ProxySession>(worker, std::move(context), responder);
}

}  // namespace

void shape(Worker& worker, RequestContext& context) {
  const Route& route = *context.route;
  const config::TechniqueSettings& settings = route.settings.techniques;
  if (!context.generates()) return;
  AppliedTechniques& techniques = context.techniques;
  const bool awaited =
      context.subrequest != SubrequestKind::keep_warm && !techniques.applied.has(Technique::batch);
  const bool live = awaited && context.subrequest == SubrequestKind::none;
  if (settings.disaggregate) disaggregation::strip_transfer_fields(context);
  if (settings.compress && awaited) compress(context, *settings.compress);

  const bool tiers = settings.complexity && awaited && context.route_request.preferred == 0;
  const bool follows =
      route.follows_prefixes && context.route_request.tokens >= prompt::PrefixChain::fewest_tokens;
  if (!tiers && !follows) return;
  const std::vector<prompt::Block> blocks = prompt::blocks_of(context.body);
  if (follows) {
    prompt::PrefixChain chain = prompt::chain_of(blocks, context.prompt_seed());
    if (route.memory.warm && live && !context.has_hosted_tools())
      techniques.opening = opening_of(chain);
    if (route.memory.breaks && live)
      techniques.prefix_break = route.memory.breaks->find(blocks, context.prompt_seed());
    techniques.prefix = std::move(chain.marks);
    context.route_request.prefix = techniques.prefix;
  }
  if (tiers) choose_tier(worker, context, blocks);
}

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         const Key* key, net::Responder& responder) {
  const SharedState& shared_state = worker.shared_state();
  const auto lock = lock_if_large(request.body);
  auto context = std::make_unique<RequestContext>(worker.worker_config(), std::move(request), key);
  std::optional<Problem> problem = read_call(*context, shared_state.resources);
  if (!problem && !reserve_for_attempts(*context, 1)) problem = out_of_memory();
  if (problem) {
    refuse(worker, *context, responder, *problem);
    return nullptr;
  }
  return shared_state.in_cluster
             ? admit_in_cluster(worker, std::move(context), responder, carry_out)
             : carry_out(worker, std::move(context), responder);
}

}  // namespace tokenpace::gateway
