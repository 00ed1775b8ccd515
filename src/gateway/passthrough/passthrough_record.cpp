#include "gateway/passthrough/passthrough_record.h"

#include "gateway/proxy/request_outcome.h"

namespace tokenpace::gateway {

bool names_a_task(const RequestContext& context) {
  // At the path of a call, a request is passed through only if it generates nothing.
  return !llm::api_called_at(context.address.path) &&
         (parse_traceparent(find_header(context.request.head.headers, "traceparent")) ||
          context.body["previous_response_id"].is_string());
}

std::optional<Problem> prepare_record(RequestContext& context, const PathPolicy& policy) {
  if (auto problem = read_headers(context)) return problem;
  if (const std::string earlier = context.body["previous_response_id"].text(); !earlier.empty())
    context.survey.continues = hash_of(earlier, context.route_request.tenant);
  // The route's budget is for the calls that it routes.
  if (!context.budget && context.route->settings.budget) context.budget = "";
  context.untimed = !policy.useful_only_whole;
  return std::nullopt;
}

void record_passthrough(Worker& worker, RequestContext& context, const routing::Lease& lease,
                        std::unique_ptr<UpstreamRequest>& sent) {
  Record record = sent->record;
  if (context.untimed) record.ttft_ms = record.ttfo_ms = std::nullopt;
  Attempt attempt{.lease = lease, .upstream_request = std::move(sent)};
  record_request(worker.shared_state(),
                 {context, std::span(&attempt, 1), &attempt, lease.at - context.request.at},
                 std::move(record), worker.now());
  sent = std::move(attempt.upstream_request);
}

}  // namespace tokenpace::gateway
