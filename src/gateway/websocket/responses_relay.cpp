#include "gateway/websocket/responses_relay.h"

#include <algorithm>
#include <list>

#include "base/json_writer.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/websocket/messages.h"
#include "gateway/websocket/turn_records.h"

namespace tokenpace::gateway {
namespace {

constexpr Endpoint responses_endpoint{
    .client = Api::openai_responses, .call = Api::openai_responses, .standard = true};
constexpr std::size_t most_open_responses = 64;

class ResponsesRelay final : public Relay {
 public:
  using Relay::Relay;

 private:
  struct Turn : Call {
    std::string lane;
    llm::ReplyReader reader;
    std::optional<SocketFailure> failure;
    bool sent = false, begun = false;
    bool warms_up = false;  // it makes no tokens, so a record of it would count as a miss
    bool unasked = false;   // the target began it, as after steering
  };

  void from_client(const Message& message) override {
    const auto lock = lock_if_large(message.data);
    const JsonObject object = scan_object(message.data);
    std::optional<Problem> problem = refusal_of_message(object);
    if (!problem && models_in(object).size() > (object["model"] ? 1U : 0U)) problem = other_model();
    if (!problem && object["type"].is("response.create")) {
      create(object, message.arrival.at);
      return;
    }
    if (!problem) problem = refusal_of_other(object);
    if (problem) {
      reject(*problem, object);
    } else {
      to_target(message.data, message.binary);
    }
  }

  std::optional<Problem> refusal_of_other(const JsonObject& message) {
    if (upstream_ == nullptr)
      return Problem{400, "invalid_event",
                     "Begin with response.create, whose model chooses the gateway's route."};
    if (message["model"]) return other_model();
    ResourceCheck ids(worker_.shared_state().resources, key_);
    ids.check_json(message.text);
    return ids.problem;
  }

  void create(const JsonObject& message, Instant at) {
    Turn& turn = turns_.emplace_back();
    turn.warms_up = message["generate"].is_false();
    std::optional<Problem> problem = read_turn(turn, std::string(message.text), at);
    if (!problem && draining_) problem = shut_down();
    if (problem) {
      turn_away(turn, *problem);
    } else {
      place(turn);
    }
  }

  std::optional<Problem> read_turn(Turn& turn, std::string body, Instant at) {
    turn.context = new_context(std::move(body), at, responses_endpoint);
    RequestContext& context = *turn.context;
    const auto always_streams = [](RequestContext& read) -> std::optional<Problem> {
      read.stream = true;
      return std::nullopt;
    };
    if (auto problem = read_call(context, worker_.shared_state().resources, always_streams))
      return problem;
    if (turns_.size() > most_open_responses)
      return Problem{429, "too_many_responses",
                     "This socket has as many responses open as it may."};
    if (!reserve_for_attempts(context, 1)) return out_of_memory();
    if (!turn.unasked) turn.lane = context.body["stream_id"].text();
    context.route_request.typical = !turn.warms_up && !turn.unasked;
    context.route_request.may_hedge = false;
    // Even a response that is not stored can be built on, while its connection lasts.
    ResourceCheck ids(worker_.shared_state().resources, key_);
    if (key_ != nullptr) ids.check_json(context.request.body);
    context.created = std::make_unique<ResourceTracker>(key_, ResourceTracker::Subject::transient,
                                                        std::move(ids.all_ids));
    return keep_to_sockets(context);
  }

  std::optional<Problem> keep_to_sockets(RequestContext& context) const {
    const Route& route = *context.route;
    routing::Mask sockets = 0;
    for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
      const Upstream& each = *route.upstreams[i];
      if (upstream_ != nullptr ? each.identity == upstream_->identity
                               : may_have_responses_socket(each))
        sockets |= routing::bit(i);
    }
    sockets &= permitted(route, context.key);
    // A stored id of unknown origin points to the route's first target, which is only a guess.
    routing::Mask& allowed = context.route_request.allowed;
    allowed = (allowed & sockets) != 0 ? allowed & sockets : sockets;
    if (allowed != 0) return estimate_cost(context, context.key);
    if (upstream_ != nullptr) return other_model();
    return Problem{400, "no_socket",
                   "No target of the route " + route.name + " serves this WebSocket. Use HTTP."};
  }

  void on_placed(Call& call) override {
    Turn& turn = static_cast<Turn&>(call);
    const RequestContext& context = *turn.context;
    to_target(body_for(context, *context.route->upstreams[*turn.target]), false);
    begin_reading(turn);
    last_model_ = context.model;
  }

  static void begin_reading(Turn& turn) {
    turn.reader = llm::ReplyReader({.api = Api::openai_responses, .with_quota = false});
    turn.reader.read_head(200, {});
    turn.sent = true;
  }

  void on_turned_away(Call& call, const Problem& problem) override {
    const std::unique_ptr<RequestContext> context = std::move(call.context);
    turns_.remove_if([&](const Turn& turn) { return &turn == &call; });
    reject(problem, context->body);
  }

  void from_target(const Message& message) override {
    const JsonObject event = scan_object(message.data);
    Turn* turn = turn_for(event, message.arrival.at);
    if (turn == nullptr) return;
    turn->begun = true;
    turn->context->drop_body();
    if (event["response"] || event["item"])
      worker_.shared_state().note_created(*turn->context, 200, message.data, *upstream_);
    turn->reader.read_body("data: " + on_one_line(message.data) + "\n\n", message.arrival);
    if (!turn->lease->answered && turn->reader.clock().any_token())
      dispatcher_.answered(turn->context->ticket, *turn->lease, message.arrival.at);
    if (const auto status = status_of_error(event)) {
      turn->failure = failure_of({*turn->context, *upstream_, handshake_}, *status, message.data);
    } else if (!turn->reader.concluded() && !turn->reader.broken()) {
      return;
    }
    conclude(*turn, std::nullopt, true);
  }

  // Each lane is first in, first out.
  Turn* turn_for(const JsonObject& event, Instant at) {
    const std::string lane = event["stream_id"].text();
    const JsonSpan response = event["response"];
    if (response && !failed_id_.empty() && response["id"].is(failed_id_)) return nullptr;
    if (event["type"].escaped().starts_with("response.steer") ||
        event["error"]["details"]["buffer_id"])
      return nullptr;
    // An error in a client's message says nothing of a response that is under way.
    const bool rejects = status_of_error(event).value_or(500) < 500 && !event["sequence_number"];
    const auto found = std::ranges::find_if(turns_, [&](const Turn& turn) {
      return turn.sent && turn.lane == lane && !(rejects && turn.begun);
    });
    if (found != turns_.end()) return &*found;
    return response ? adopt(lane, at) : nullptr;
  }

  // It has begun, so it cannot wait for a slot. A key that is over a limit loses the session.
  Turn* adopt(const std::string& lane, Instant at) {
    Turn& turn = turns_.emplace_front();
    turn.lane = lane;
    turn.unasked = true;
    std::optional<Problem> problem =
        read_turn(turn, R"({"model":)" + json_string(last_model_) + "}", at);
    routing::Ticket& ticket = turn.context->ticket;
    if (const auto refusal = problem ? std::nullopt : dispatcher_.enter(ticket))
      problem = problem_of(*refusal, *turn.context);
    if (!problem) turn.lease = dispatcher_.seize(ticket, at);
    if (!turn.lease) {
      end_with(problem.value_or(other_model()), net::close_code::try_again_later);
      return nullptr;
    }
    turn.target = turn.lease->index;
    begin_reading(turn);
    return &turn;
  }

  void conclude(Turn& turn, const std::optional<llm::Cut>& cut, bool by_target) {
    using Verdict = routing::Report::Verdict;
    const RequestContext& context = *turn.context;
    Record made;
    turn.reader.fill(made,
                     {.start = context.request.at, .cut = cut, .secrets = handshake_.secrets});
    made.read_lag_ms.reset();
    made.http_status.reset();
    if (turn.failure || turn.reader.broken()) failed_id_ = turn.reader.facts().id;
    if (made.status == Status::empty && made.finish_reason == "steered")
      made.status = Status::cancelled;
    if (held_back_at() >= context.request.at) made.tpot_ms = made.tps = made.max_gap_ms = {};
    if (turn.unasked) forget_wait(made);

    routing::Report report{.pace = routing::pace_of(made), .tokens = tokens_used(made, context)};
    if (turn.failure) {
      if (!turn.reader.clock().any_token()) report.tokens = 0;
      report.verdict = turn.failure->report.verdict;
      made.status = turn.failure->record.status;
      made.http_status = turn.failure->record.http_status;
      made.quota = turn.failure->record.quota;
    } else if (made.status == Status::ok) {
      report.verdict = Verdict::served;
    } else if (by_target && turn.sent && made.status != Status::empty &&
               made.status != Status::cancelled) {
      report.verdict = made.status == Status::timeout ? Verdict::timed_out : Verdict::failed;
    }
    finish(turn, report);
    if (!turn.warms_up || made.status != Status::empty)
      record(turn, std::move(made), worker_.now());
    turns_.remove_if([&](const Turn& each) { return &each == &turn; });
  }

  void on_ending(const Ending& ending) override {
    while (!turns_.empty()) conclude(turns_.front(), ending.cut, ending.by_target);
  }

  void on_tick(Instant at) override {
    for (auto turn = turns_.begin(); turn != turns_.end(); ++turn) {
      const bool waits_in_lane = std::any_of(
          turns_.begin(), turn, [&](const Turn& earlier) { return earlier.lane == turn->lane; });
      if (!turn->sent || !turn->lease || waits_in_lane || is_placing(*turn)) continue;
      const llm::TokenClock& clock = turn->reader.clock();
      check_timeouts(*turn->context->route, turn->lease->at,
                     clock.any_token() ? std::optional(clock.last_token_at()) : std::nullopt, at);
      if (has_ended()) return;
    }
  }

  [[nodiscard]] bool owes_a_reply() const override { return !turns_.empty(); }

  void on_draining() override {
    draining_ = true;
    after_flush();
  }

  void after_flush() override {
    if (draining_ && turns_.empty())
      end({.code = net::close_code::service_restart, .reason = "The gateway is shutting down."});
  }

  std::list<Turn> turns_;
  std::string last_model_;
  std::string failed_id_;  // a response that has been recorded, and may yet have a last event
  bool draining_ = false;
};

}  // namespace

bool may_have_responses_socket(const Upstream& upstream) {
  const Api api = upstream.target.api;
  return api == Api::openai_responses ||
         (serves_openai(upstream.target) && !serves_one_kind(upstream) && !upstream.only_api);
}

std::unique_ptr<Relay> responses_relay(Relay::Client client) {
  return std::make_unique<ResponsesRelay>(std::move(client));
}

}  // namespace tokenpace::gateway
