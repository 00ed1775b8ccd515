#include "gateway/websocket/socket_failure.h"

#include <fmt/format.h>

#include "base/json_writer.h"
#include "gateway/proxy/provider_errors.h"
#include "gateway/proxy/upstream_request.h"

namespace tokenpace::gateway {
namespace {

using CloseCause = net::WebSocket::Closed::Cause;

SocketFailure failure_of_refusal(const SocketAttempt& attempt, const net::Response& refusal) {
  constexpr Duration longest_pause = 2min;
  const Outbound& credentials = attempt.handshake.credentials;
  const RequestContext& context = attempt.context;
  const Target& target = attempt.upstream.target;
  std::vector<std::string> secrets = attempt.handshake.secrets;
  if (const std::string_view own = credential_in(context.request.head.headers);
      own.size() >= shortest_real_key)
    secrets.emplace_back(own);
  if (refusal.status == 401 && credentials.key) target.key_command->note_refused(*credentials.key);

  SocketFailure failure{.record = {.target = target.name}, .report = {.tokens = 0}};
  llm::ReplyReader reader({.with_quota = false});
  reader.read_head(refusal.status, refusal.headers);
  reader.read_body(refusal.body, Arrival::exactly(now()));
  failure.retry_after =
      reader.fill(failure.record, {.start = now(), .secrets = secrets}).retry_after;

  const ErrorCause cause = cause_of_error(refusal.status, refusal.body, context.request.body);
  const bool about_the_key = cause == ErrorCause::account || cause == ErrorCause::rate;
  const bool is_busy = cause == ErrorCause::rate || cause == ErrorCause::server;
  failure.cost_nothing = !is_busy;
  failure.is_the_clients = cause == ErrorCause::request;
  if (is_busy && failure.retry_after && !credentials.client_credential &&
      (target.model || context.route->upstreams.size() > 1)) {
    failure.report.retry_after = std::min(*failure.retry_after, longest_pause);
  } else if (cause == ErrorCause::server || (about_the_key && !credentials.client_credential)) {
    failure.report.verdict = routing::Report::Verdict::failed;
  }
  return failure;
}

// It may serve HTTP well, so this is not held against it. Uvicorn says 403 for such a path.
bool lacks_the_socket(const net::Response& refusal) {
  const int status = refusal.status;
  return status < 400 || status == 405 || status == 426 || status == 501 ||
         ((status == 403 || status == 404) && !contains(refusal.body, "\"error\""));
}

}  // namespace

Problem SocketFailure::problem() const { return problem_of(record); }

std::string SocketFailure::outcome() const {
  return record.http_status ? fmt::format("HTTP {}", *record.http_status)
                            : std::string(name_of(record.status));
}

llm::Cut cut_by(const net::WebSocket::Closed& closed) {
  if (closed.cause == CloseCause::by_peer)
    return {Status::truncated,
            fmt::format("the server closed the session with code {}", closed.code)};
  if (closed.cause == CloseCause::cannot_connect) return {Status::connect_error, closed.reason};
  return {closed.cause == CloseCause::malformed ? Status::protocol_error : Status::truncated,
          closed.reason};
}

SocketFailure failure_of(const SocketAttempt& attempt, const net::WebSocket::Closed& closed) {
  if (closed.cause == CloseCause::refused && lacks_the_socket(closed.refusal)) {
    return {.record = {.target = attempt.upstream.target.name,
                       .status = Status::http_error,
                       .http_status = closed.refusal.status,
                       .error = fmt::format("HTTP {}: it has no WebSocket for this API",
                                            closed.refusal.status)},
            .report = {.unsent = true, .tokens = 0},
            .cost_nothing = true};
  }
  if (closed.cause == CloseCause::refused) {
    SocketFailure failure = failure_of_refusal(attempt, closed.refusal);
    failure.is_the_clients = false;  // nothing has run, and servers differ over handshakes
    return failure;
  }
  // Gemini gives every error in this way.
  const bool rejects = closed.code == net::close_code::invalid_data ||
                       closed.code == net::close_code::policy_violation ||
                       closed.code == net::close_code::too_big;
  if (closed.cause == CloseCause::by_peer && (rejects || !closed.reason.empty()))
    return failure_of(attempt, rejects ? 400 : 502,
                      R"({"error":{"message":)" + json_string(closed.reason) + "}}");
  return failure_of(attempt, cut_by(closed));
}

SocketFailure failure_of(const SocketAttempt& attempt, int status, std::string_view error_event) {
  return failure_of_refusal(attempt, {.status = status, .body = std::string(error_event)});
}

SocketFailure failure_of(const SocketAttempt& attempt, const llm::Cut& cut) {
  return {.record = {.target = attempt.upstream.target.name,
                     .status = cut.status,
                     .error = printable(redact(cut.message, attempt.handshake.secrets))},
          .report = {.verdict = routing::Report::Verdict::failed,
                     .unreachable = cut.status == Status::connect_error,
                     .tokens = 0},
          .cost_nothing = cut.status != Status::timeout};
}

}  // namespace tokenpace::gateway
