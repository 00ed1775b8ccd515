#include "results/summary/diagnosis.h"

#include "base/error_phrases.h"
#include "base/text.h"
#include "results/summary/budget_split.h"

namespace tokenpace::results {
namespace {

Cause of_connection(std::string_view message) {
  if (!contains(message, "cannot connect")) return Cause::hung_up;
  if (contains(message, "the proxy")) return Cause::proxy;
  if (contains(message, "cannot resolve")) return Cause::unknown_host;
  if (contains(message, "bad certificate")) return Cause::certificate;
  if (contains(message, "tls failed")) return Cause::tls;
  if (contains_any(message, {"open files", "assign requested"})) return Cause::local_limit;
  return contains(message, "refused") ? Cause::refused : Cause::unreachable;
}

// The status decides. Words only tell apart the requests that it says were wrong, except that some
// engines answer a prompt that does not fit with a plain 500.
Cause of_status(std::int64_t status, std::string_view message) {
  if (status == 500) return about_context(message) ? Cause::context : Cause::server;
  if (status == 501) return Cause::wrong_path;
  // 498 is Groq's, for no capacity at the flex tier.
  if (status > 500 || status == 408 || status == 409 || status == 498) return Cause::server;
  if (status < 400) return Cause::redirect;
  if (status == 407) return Cause::proxy;
  if (status == 401 || status == 403 || status == 402) return Cause::key;
  if (status == 413 || about_context(message)) return Cause::context;
  if (about_model(message)) return Cause::unknown_model;
  if (about_key(message)) return Cause::key;
  if (about_missing_tls(message)) return Cause::not_the_api;
  return status == 404 || status == 405 ? Cause::wrong_path : Cause::bad_request;
}

// The gateway's own refusals keep their code in their message.
std::optional<std::string> remedy_for_a_refusal(const Failure& failure) {
  if (failure.over_own_limit) return "Raise that key's limits, or send less.";
  const std::initializer_list<std::pair<std::string_view, const char*>> remedies{
      {"(route_not_allowed)",
       "Add the route to that key's routes, or have its client ask for another."},
      {"(region_not_allowed)", "Give the route a target in one of that key's regions."},
      {"(price_required)",
       "Give the route's targets a price, or take away that key's dollar limit."},
      {"The queue of the route", "Raise the targets' limits, or add a target."},
      {"no target left", "See why the route's targets fail, or add one."}};
  for (const auto& [words, remedy] : remedies) {
    if (contains(failure.message, words)) return remedy;
  }
  return std::nullopt;
}

// A gateway has settings and clients, where a benchmark has flags.
std::optional<std::string> remedy_at_a_gateway(Cause cause) {
  switch (cause) {
    case Cause::key:
      return "Check the target's API key, or the client's where the target has none.";
    case Cause::unknown_model:
      return "Have the client ask for one of the routes, and check each target's model.";
    case Cause::context:
      return "The request does not fit the model's context: send less, or add a target with more.";
    case Cause::wrong_path:
    case Cause::not_the_api:
      return "Check the target's url and api, and the path and any id that the client gave.";
    case Cause::bad_request:
      return "Check the client's request against what the target accepts.";
    case Cause::local_limit:
      return "This machine ran out of sockets: raise ulimit -n.";
    case Cause::rate_limit:
      return "Raise the target's quota, or add a target.";
    case Cause::timeout:
      return "See why the target is slow, or raise the route's timeouts or the client's.";
    case Cause::no_transcript:
    case Cause::no_token:
      return "See the server's log, and whether the client's cap left room for an answer.";
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string remedy_for(const Failure& failure, const Conditions& conditions) {
  if (is_traced(conditions))
    return "Look them up in your tracing tool: tokenpace runs export gives each one's trace_id.";
  const Cause cause = cause_of(failure);
  if (!conditions.route) return remedy_for(cause);
  return remedy_for_a_refusal(failure).value_or(
      remedy_at_a_gateway(cause).value_or(remedy_for(cause)));
}

Cause cause_of(const Failure& failure) {
  const std::string message = lower(failure.message);
  if (failure.quota) return failure.quota == QuotaHit::rate ? Cause::rate_limit : Cause::quota;
  if (contains(message, "speak http/2") || contains(message, "http/2 greeting"))
    return Cause::http2;
  switch (failure.status) {
    case Status::connect_error:
      return of_connection(message);
    case Status::http_error:
      return of_status(failure.http_status.value_or(500), message);
    case Status::protocol_error:
      return contains(message, "over the limit") ? Cause::over_limit : Cause::not_the_api;
    case Status::rate_limited:
      return Cause::server;
    case Status::timeout:
      return Cause::timeout;
    case Status::empty:
      if (contains(message, "transcript is empty")) return Cause::no_transcript;
      return contains_any(message, {"is silent", "holds no audio"}) ? Cause::no_sound
                                                                    : Cause::no_token;
    default:
      if (message.starts_with("the session was refused")) return of_status(400, message);
      return about_context(message) ? Cause::context : Cause::broken_stream;
  }
}

bool is_lasting(Cause cause) {
  return cause != Cause::hung_up && cause != Cause::rate_limit && cause != Cause::server &&
         cause != Cause::timeout && cause != Cause::broken_stream && cause != Cause::no_token &&
         cause != Cause::no_sound && cause != Cause::no_transcript;
}

std::string remedy_for(Cause cause) {
  switch (cause) {
    case Cause::unknown_host:
      return "Check the host's name. A target is a URL, provider/model, a name from tokenpace.toml "
             "or sim/fast.";
    case Cause::refused:
      return "Start the server, or check its port.";
    case Cause::unreachable:
      return "Check the address and any firewall. If you need a proxy, set https_proxy.";
    case Cause::proxy:
      return "Check https_proxy and http_proxy, with any user and password, or add the host to "
             "no_proxy.";
    case Cause::certificate:
      return "Use the name on the certificate and trust its issuer with --ca-file FILE, or skip "
             "the check with --insecure.";
    case Cause::tls:
      return "If the server does not speak TLS, write the target with http://.";
    case Cause::local_limit:
      return "This machine ran out of sockets: lower --concurrency, or raise ulimit -n.";
    case Cause::hung_up:
      return "See the server's log. If it speaks TLS, write the target with https://.";
    case Cause::key:
      return "Put a valid API key in the provider's variable (for a URL, TOKENPACE_API_KEY), name "
             "its variable with --api-key-env, or "
             "send it with --header.";
    case Cause::unknown_model:
      return "Name a model that this server has with --model.";
    case Cause::context:
      return "The request does not fit the model's context: lower --input-tokens, --output-tokens "
             "or "
             "any --reasoning-allowance, or give the server a larger one.";
    case Cause::wrong_path:
      return "Give the base URL that an SDK would use, such as http://host:8000/v1, and check "
             "--api and --model.";
    case Cause::redirect:
      return "Redirects are not followed: give the final URL.";
    case Cause::bad_request:
      return "Check --model, --api, --reasoning, --extra-body and --header against what the server "
             "accepts.";
    case Cause::not_the_api:
      return "Check that the URL serves the API that --api names, and whether it needs https://.";
    case Cause::over_limit:
      return "No model sends that much: check what answers at this URL.";
    case Cause::rate_limit:
      return "The figures are of your quota, not the model: raise it, or lower the load.";
    case Cause::quota:
      return "Your quota or credit at this provider is used up: add credit, or raise the limit.";
    case Cause::http2:
      return "Leave out --http, or use --http 1.1.";
    case Cause::server:
      return "See the server's log; it may be overloaded or still loading the model.";
    case Cause::timeout:
      return "If the server is only slow, allow more with --timeout, such as --timeout 5m.";
    case Cause::broken_stream:
      return "See the log of the server, and of any proxy in front of it.";
    case Cause::no_sound:
      return "Check that the server has that voice and can say the text, and see its log.";
    case Cause::no_transcript:
      return "Give --audio a recording of words, in a language that the model knows.";
    case Cause::no_token:
      return "If the model reasons out of sight, raise --reasoning-allowance; else see the "
             "server's log.";
  }
  return {};
}

}  // namespace tokenpace::results
