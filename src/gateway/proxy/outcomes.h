#pragma once

// Classifies how an attempt ended, or why it was refused. docs/reference/routing.md has the table.

#include <optional>
#include <string>

#include "gateway/proxy/upstream_request.h"
#include "gateway/routing/ticket.h"

namespace tokenpace::gateway {

// Nobody who leaves after so long a silence has had their answer, whatever the budget.
constexpr Duration longest_bearable_silence = 2s;

// Might another target do better?
bool deserves_another_try(const UpstreamRequest& upstream_request, const RequestContext& context);
bool cost_nothing(const UpstreamRequest& upstream_request);  // so that another try adds no load
std::optional<double> tokens_used(const Record& record, const RequestContext& context);
routing::Report report_of(const UpstreamRequest& upstream_request, const RequestContext& context);
// For an attempt that was open when its client left or the gateway shut down.
routing::Report::Verdict verdict_on_abandoned(const UpstreamRequest& upstream_request,
                                              const routing::Lease& lease, Instant at);
std::string outcome_of(const UpstreamRequest& upstream_request);  // "HTTP 500", "timeout"

Problem problem_of(const routing::Refusal& refusal, const RequestContext& context);
bool is_a_keys_own_limit(const Problem& refusal);
Problem shut_down();
// `silence` is the time since its last token.
llm::Cut cut_for(net::Session::Loss why, const RequestContext& context, bool answered, Instant at,
                 Duration silence = {});

}  // namespace tokenpace::gateway
