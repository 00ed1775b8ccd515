#include "gateway/server/model_call.h"

#include "gateway/proxy/cluster_admission.h"
#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/techniques/cache/cache.h"
#include "gateway/techniques/cache/lookup.h"
#include "gateway/techniques/cascade/cascade.h"
#include "gateway/techniques/response_store/response_store.h"
#include "gateway/techniques/trial/trial.h"
#include "gateway/techniques/verify/sample.h"
#include "gateway/techniques/verify/verify.h"

namespace tokenpace::gateway {
namespace {

std::unique_ptr<net::Session> carry_out(Worker& worker, std::unique_ptr<RequestContext> context,
                                        net::Responder& responder) {
  if (cache::cache_of(*context->route))
    return cache::look_up(worker, std::move(context), responder);
  run_request_hooks(worker, *context);
  if (cascade::will_cascade(*context))
    return cascade::cascade(worker, std::move(context), responder);
  return std::make_unique<ProxySession>(worker, std::move(context), responder);
}

std::unique_ptr<net::Session> carry_out_and_verify(Worker& worker,
                                                   std::unique_ptr<RequestContext> context,
                                                   net::Responder& responder) {
  return verify::with_sampling(worker, std::move(context), responder, carry_out);
}

std::optional<Problem> settle_route(RequestContext& context) {
  trial::enrol(context);
  verify::heed_pauses(context);
  return response_store::expand_references(context);
}

}  // namespace

std::unique_ptr<net::Session> serve_call(Worker& worker, net::ReceivedRequest&& request,
                                         Endpoint endpoint, const Key* key,
                                         net::Responder& responder) {
  const SharedState& shared_state = worker.shared_state();
  const auto lock = lock_if_large(request.body);
  auto context =
      std::make_unique<RequestContext>(worker.worker_config(), std::move(request), key, endpoint);
  std::optional<Problem> problem = read_call(*context, shared_state.resources, settle_route);
  if (!problem && !reserve_for_attempts(*context, 1)) problem = out_of_memory();
  if (problem) {
    refuse(worker, *context, responder, *problem);
    return nullptr;
  }
  return shared_state.in_cluster
             ? admit_in_cluster(worker, std::move(context), responder, carry_out_and_verify)
             : carry_out_and_verify(worker, std::move(context), responder);
}

}  // namespace tokenpace::gateway
