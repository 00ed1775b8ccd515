#include "gateway/websocket/voice_relay.h"

#include "base/json_writer.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/outcomes.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/request_outcome.h"
#include "gateway/websocket/messages.h"
#include "gateway/websocket/turn_records.h"
#include "gateway/websocket/voice_turns.h"

namespace tokenpace::gateway {
namespace {

class VoiceRelay final : public Relay {
 public:
  using Relay::Relay;

  void start() override {
    // Gemini's model is in its first message.
    if (api_ == Api::gemini_live) {
      Relay::start();
      return;
    }
    std::string model = query_parameter(head_, "model");
    if (model.empty()) model = query_parameter(head_, "deployment");
    // A call's id is checked like any other, wherever a target might find it.
    std::string ids;
    for (const std::string_view part : split(address_of(head_).query, '&')) {
      if (!begins_ignoring_case(part, "call_id")) continue;
      ids += R"(,"call_id":)" + json_string(percent_decoded(part.substr(part.find('=') + 1)));
      kind_ = VoiceTurns::Kind::sideband;
    }
    if (query_parameter(head_, "intent") == "transcription")
      kind_ = VoiceTurns::Kind::transcription;
    open(model_label(model), ids, worker_.now());
  }

 private:
  void open(const std::string& model, std::string_view more_members, Instant at) {
    call_.context =
        new_context(R"({"model":)" + json_string(model) + std::string(more_members) + "}", at,
                    {.client = format_of_errors(api_), .call = api_});
    if (const auto problem = read_session(*call_.context, model)) {
      turn_away(call_, *problem);
    } else {
      place(call_);
    }
  }

  std::optional<Problem> read_session(RequestContext& context, const std::string& model) const {
    read_tenant(context);
    context.model = model;
    context.stream = true;
    context.route = context.snapshot().route_for(model);
    if (context.route == nullptr) return no_route(context);
    if (auto problem = read_headers(context)) return problem;
    if (auto problem = choose_targets(context)) return problem;
    fill_route_request(context);
    routing::RouteRequest& route_request = context.route_request;
    route_request.tokens = 0;
    // The length of a session says nothing of its target.
    route_request.typical = route_request.may_hedge = false;
    const Route& route = *context.route;
    for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
      if (!may_serve(*route.upstreams[i])) route_request.allowed &= ~routing::bit(i);
    }
    ResourceCheck ids(worker_.shared_state().resources, key_);
    ids.check_request(context.request, context.endpoint);
    if (ids.problem) return ids.problem;
    if (!ids.targets.empty())
      route_request.allowed =
          holder_among(context.snapshot(), route, route_request.allowed, ids.targets);
    if (route_request.allowed == 0)
      return Problem{400, "no_socket",
                     "No target of the route " + route.name + " can take this session."};
    // OpenAI's items last only for their session, and the client may choose their ids.
    if (api_ == Api::gemini_live)
      context.created = std::make_unique<ResourceTracker>(key_, ResourceTracker::Subject::none,
                                                          std::move(ids.all_ids));
    return estimate_cost(context, key_);
  }

  [[nodiscard]] bool may_serve(const Upstream& upstream) const {
    return upstream.target.api == api_ ||
           (!serves_one_kind(upstream) &&
            (upstream.api_unknown ||
             llm::dialect_of(upstream.target.api).family == format_of_errors(api_)));
  }

  void from_client(const Message& message) override {
    const auto lock = lock_if_large(message.data);
    const JsonObject object = scan_object(message.data);
    std::optional<Problem> problem = refusal_of_message(object);
    if (!problem) problem = call_.context ? pass_on(object, message) : set_up(object, message);
    if (problem) reject(*problem, object);
  }

  std::optional<Problem> set_up(const JsonObject& object, const Message& message) {
    const std::vector<JsonSpan> models = models_in(object);
    if (object.members.size() != 1 || !object["setup"]["model"].is_string() || models.size() != 1)
      return Problem{400, "invalid_event", "Begin with a setup that names one model."};
    setup_ = message.data;
    open(model_named(api_, models[0]), R"(,"setup":)" + std::string(object["setup"].raw()),
         message.arrival.at);
    return std::nullopt;
  }

  void on_placed(Call& /*call*/) override {
    turns_.emplace(api_, kind_, handshake_.secrets);
    if (setup_.empty()) return;
    const JsonObject setup = scan_object(setup_);
    to_target(
        with_targets_model(api_, setup, models_in(setup), *call_.context, *upstream_).value_or(""),
        false);
  }

  std::optional<Problem> pass_on(const JsonObject& object, const Message& message) {
    const llm::realtime::ClientEvent event = llm::realtime::scan_client_event(api_, object);
    std::optional<std::string> edited;
    if (!event.only_sound) {
      ResourceCheck ids(worker_.shared_state().resources, key_);
      if (key_ != nullptr) ids.check_json(message.data);
      if (ids.problem) return ids.problem;
      const bool transcribes =
          kind_ == VoiceTurns::Kind::transcription || object["session"]["type"].is("transcription");
      if (const std::vector<JsonSpan> models = models_in(object, transcribes); !models.empty()) {
        edited = with_targets_model(api_, object, models, *call_.context, *upstream_);
        if (!edited) return other_model();
      }
    }
    if (event.asks) {
      if (auto problem = pay_for_turn()) {
        call_.context->request.at = message.arrival.at;
        record_request(worker_.shared_state(), {*call_.context}, record_of(*problem),
                       worker_.now());
        return problem;
      }
      ++paid_and_asked_;
    }
    turns_->from_client(event, message.arrival.at);
    to_target(edited ? *edited : message.data, message.binary);
    record_turns();
    return std::nullopt;
  }

  // Opening the session paid for its first turn.
  std::optional<Problem> pay_for_turn() {
    if (!std::exchange(had_a_turn_, true)) return std::nullopt;
    call_.context->route_request.cost.at = wall_now();
    const auto refusal = dispatcher_.begin_turn(call_.context->ticket, *call_.lease, worker_.now());
    return refusal ? std::optional(problem_of(*refusal, *call_.context)) : std::nullopt;
  }

  void from_target(const Message& message) override {
    RequestContext& context = *call_.context;
    if (!std::exchange(answered_, true)) {
      if (!status_of_error(scan_object(message.data)))
        dispatcher_.answered(context.ticket, *call_.lease, message.arrival.at);
      context.drop_body();
      std::string().swap(setup_);
    }
    if (context.created && contains(message.data, "sessionResumptionUpdate"))
      worker_.shared_state().note_created(context, 200, message.data, *upstream_);
    const bool began = turns_->from_target(message.data, message.arrival.at);
    record_turns();
    if (!began) return;
    if (paid_and_asked_ > 0) {
      --paid_and_asked_;
    } else if (const auto problem = pay_for_turn()) {
      end_with(*problem, net::close_code::try_again_later);
    }
  }

  void record_turns() {
    // A message that waited unread arrived earlier than it seems to have.
    constexpr Duration backlog = 100ms;
    RequestContext& context = *call_.context;
    for (auto& [made, start, ended_at] : turns_->take_finished()) {
      if (held_back_at() + backlog >= start) {
        forget_wait(made);
        made.stall_ms.reset();
      }
      const auto tokens = made.input_tokens.value_or(0) + made.output_tokens.value_or(0);
      dispatcher_.end_turn(context.ticket, *call_.lease, static_cast<double>(tokens),
                           made.status == Status::ok ? made.ttft_ms : std::nullopt, worker_.now());
      context.request.at = start;
      call_.queued = {};  // the session's wait for a slot is no part of a turn's
      record(call_, std::move(made), ended_at);
      call_.failed.clear();
      context.spans.reset();
    }
  }

  void on_turned_away(Call& /*call*/, const Problem& problem) override {
    was_turned_away_ = true;
    reject(problem, {});
  }

  void on_ending(const Ending& ending) override {
    using Verdict = routing::Report::Verdict;
    if (!call_.context || was_turned_away_) return;
    const Instant at = worker_.now();
    // A close for a client's message, or for a session's age, is not held against the target.
    const bool broke = ending.by_target && ending.problem;
    const bool blames = broke && ending.code != net::close_code::invalid_data &&
                        ending.code != net::close_code::policy_violation &&
                        ending.code != net::close_code::too_big;
    if (answered_) {
      turns_->end(ending.cut, broke, at);
      record_turns();
    } else {
      record(call_, {.status = ending.cut.status, .error = ending.cut.message}, at);
    }
    const Verdict usual =
        call_.lease && call_.lease->answered ? Verdict::served : Verdict::blameless;
    finish(call_, {.verdict = blames ? Verdict::failed : usual, .tokens = 0});
  }

  void on_tick(Instant at) override {
    if (!answered_) return;
    turns_->tick(at);
    record_turns();
    if (const auto wait = turns_->longest_wait())
      check_timeouts(*call_.context->route, wait->since, wait->last_output, at);
  }

  [[nodiscard]] bool owes_a_reply() const override { return answered_ && turns_->longest_wait(); }

  void on_key_changed() override {
    if (!answered_ || key_ == nullptr) return;
    RequestContext& context = *call_.context;
    context.route_request.limits = key_->settings.limits;
    context.route_request.allowed = routing::bit(call_.target.value_or(0));
    std::optional<Problem> problem = estimate_cost(context, key_);
    if (!key_->may_use(context.route->name))
      problem = Problem{403, "route_not_allowed", "Your key may no longer use this model."};
    if (problem) end_with(*problem, net::close_code::policy_violation);
  }

  // A call cannot move to another gateway, so one that has begun goes on for as long as it may.
  void on_draining() override {
    if (!call_.context) end_for_shutdown();
  }

  VoiceTurns::Kind kind_ = VoiceTurns::Kind::conversation;
  Call call_;
  std::string setup_;
  std::optional<VoiceTurns> turns_;
  std::int64_t paid_and_asked_ = 0;  // turns that have yet to begin
  bool answered_ = false, had_a_turn_ = false, was_turned_away_ = false;
};

}  // namespace

std::unique_ptr<Relay> voice_relay(Relay::Client client) {
  return std::make_unique<VoiceRelay>(std::move(client));
}

}  // namespace tokenpace::gateway
