#pragma once

// Reports how a request was handled: to the client in headers, and to telemetry in a record.

#include <optional>
#include <span>
#include <string>

#include "gateway/proxy/attempt.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

// For a turn on a WebSocket, in place of attempts.
struct RelayedTurn {
  std::size_t target = 0;                // its place in the route
  std::span<const OtherAttempt> failed;  // to open the socket at others
};

struct RequestOutcome {
  RequestContext& context;
  std::span<const Attempt> attempts;
  const Attempt* answering = nullptr;  // or the last that failed; null where none was made
  Duration queued{};
  const RelayedTurn* relayed = nullptr;

  // The attempt on which a technique may have saved something; null where there is none.
  [[nodiscard]] const Attempt* served(const Record& record) const {
    return record.status == Status::ok && context.subrequest == SubrequestKind::none ? answering
                                                                                     : nullptr;
  }
};

// x-tokenpace-… and Server-Timing.
void append_gateway_headers(std::string& lines, const RequestOutcome& outcome, Instant at);

// `record` is the answering attempt's, or says why there was none.
void record_request(SharedState& shared_state, const RequestOutcome& outcome, Record&& record,
                    Instant at);

void respond_with(net::Responder& responder, const RequestOutcome& outcome, const Problem& problem,
                  std::optional<Duration> retry_after, Instant at);
Record record_of(const Problem& refusal);
// Answers with an error and records a request that goes no further.
void refuse(Worker& worker, RequestContext& context, net::Responder& responder,
            const Problem& problem, std::optional<Duration> retry_after = std::nullopt);
// The same for a request whose connection ends before it has been sent anywhere.
void give_up_unsent(Worker& worker, RequestContext& context, net::Responder& responder,
                    net::Session::Loss why);

}  // namespace tokenpace::gateway
