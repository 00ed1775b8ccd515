#include "gateway/techniques/cascade/cascade.h"

#include <fmt/format.h>

#include "base/json_writer.h"
#include "config/setting.h"
#include "gateway/prompt/answer_fingerprint.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/proxy_session.h"
#include "gateway/proxy/responses.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/techniques/cascade/refinements.h"
#include "gateway/techniques/complexity/complexity.h"
#include "gateway/techniques/tiers.h"

namespace tokenpace::gateway::cascade {
namespace {

constexpr std::string_view refinements_path = "/refinements/";
constexpr Duration refinement_heartbeat = 10s, longest_poll = 50s;

// It has no hooks: a cascade stands in front of the proxy.
struct CascadeTiers final : RouteTechnique {
  [[nodiscard]] std::string name() const override { return "cascade"; }
  void prepare(const RouteDraft& draft) override { tiers.complete(draft, name()); }
  void attach(Route& route, ConfigSnapshot& snapshot, const Route* /*earlier*/) override {
    snapshot.technique_state.get<Refinements>();
    route.answer_settings += fmt::format(" cascade {} {}", tiers.fast, tiers.strong);
  }

  Tiers tiers;
};

Refinements& refinements_of(const ConfigSnapshot& snapshot) {
  return *snapshot.technique_state.find<Refinements>();
}

JsonWriter& begin_verdict(JsonWriter& json, const std::string& id, std::string_view status) {
  return json.begin_object()
      .text("id", id)
      .text("object", "tokenpace.refinement")
      .text("status", status);
}

// The two answers, which end in either order. It outlives its client.
class CascadeAnswers {
 public:
  CascadeAnswers(Worker& worker, const RequestContext& context)
      : worker_(worker),
        refinements_(refinements_of(context.snapshot())),
        check_(std::make_shared<AnswerCheck>(worker, *context.route, Technique::cascade)),
        api_(context.api),
        id_(fmt::format("ref-{:016x}{:016x}", fresh_seed(), fresh_seed())) {
    refinements_.open(id_, context.owner());
  }

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::shared_ptr<AnswerCheck>& check() const { return check_; }
  [[nodiscard]] bool settled() const { return settled_; }
  [[nodiscard]] const std::string& event() const { return event_; }  // empty if there is none

  std::uint64_t strong_call = 0;
  std::optional<double> fast_ms;
  std::function<void()> on_settled;

  void take_fast(std::string text) {
    fast_ = std::move(text);
    compare();
  }
  void take_strong(SubrequestReply reply) {
    strong_ = std::move(reply);
    compare();
  }
  // There is nothing to refine.
  void drop(std::string_view status) {
    worker_.cancel(strong_call);
    settle(status, [](JsonWriter& /*json*/) {});
  }

 private:
  void compare() {
    if (!fast_ || !strong_) return;
    const std::string text = strong_->ok() ? llm::text_of(api_, strong_->body, false) : "";
    if (text.empty()) {
      settle("failed", [&](JsonWriter& json) {
        json.text("error", strong_->record.error.value_or("the answer has no text"));
      });
    } else if (prompt::agree(prompt::fingerprint_of(*fast_), prompt::fingerprint_of(text))) {
      check_->conclude(true);
      settle("same", [&](JsonWriter& json) { json.text("target", strong_->record.target); });
    } else {
      check_->conclude(false);
      settle("refined", [&](JsonWriter& json) {
        json.text("target", strong_->record.target)
            .text("text", text)
            .key("response")
            .raw(on_one_line(strong_->body));
      });
    }
  }

  void settle(std::string_view status, const std::function<void(JsonWriter&)>& add) {
    if (std::exchange(settled_, true)) return;
    check_->conclude(std::nullopt);
    std::string out;
    JsonWriter json(out);
    add(begin_verdict(json, id_, status));
    json.end_object();
    if (status != "same") event_ = fmt::format("event: tokenpace.refinement\ndata: {}\n\n", out);
    refinements_.settle(id_, std::move(out), now());
    if (on_settled) on_settled();
  }

  Worker& worker_;
  Refinements& refinements_;
  std::shared_ptr<AnswerCheck> check_;
  Api api_;
  std::string id_, event_;
  std::optional<std::string> fast_;
  std::optional<SubrequestReply> strong_;
  bool settled_ = false;
};

class Cascade final : public net::Session, ForwardingResponder {
 public:
  Cascade(Worker& worker, std::unique_ptr<RequestContext> context, net::Responder& client,
          StrongAnswer on_strong)
      : ForwardingResponder(client),
        pair_(std::make_shared<CascadeAnswers>(worker, *context)),
        filler_(context->dialect.client.heartbeat),
        in_band_(framing_of(*context) == llm::Framing::events &&
                 context->cascade == CascadeUse::event),
        reader_({.api = context->api,
                 .stream = context->stream,
                 .keep_text = true,
                 .with_quota = false}),
        heartbeat_(worker.loop(), [this] { beat(); }),
        memory_(context->request.memory.another()) {
    auto strong = asked_again(worker, *context, SubrequestKind::refinement);
    const routing::Mask fast = context->route_request.preferred =
        technique_of<CascadeTiers>(context->route)->tiers.fast;
    context->techniques.applied.add(Technique::cascade);
    net::append_header(context->techniques.lines, "x-tokenpace-refinement", pair_->id());
    context->on_end = [this, fast](RequestContext& ended, const RequestResult& result) {
      conclude(ended, result, (fast & result.place) != 0);
    };
    reader_.read_head(200,
                      {{"Content-Type", std::string(llm::content_type_of(framing_of(*context)))}});
    proxy_.emplace(worker, std::move(context), static_cast<net::Responder&>(*this));
    if (!strong) pair_->drop("failed");
    if (!pair_->settled()) ask_strong(worker, std::move(strong), std::move(on_strong));
  }
  ~Cascade() override { pair_->on_settled = nullptr; }

 private:
  void ask_strong(Worker& worker, std::unique_ptr<RequestContext> context, StrongAnswer on_strong) {
    context->route_request.allowed &= context->route_request.preferred;
    run_request_hooks(worker, *context);
    context->check = pair_->check();
    context->on_end = [pair = pair_](RequestContext& ended, const RequestResult& result) {
      if (pair->fast_ms && result.record.status == Status::ok)
        ended.techniques.effects.push_back(
            {Technique::cascade, false, *result.record.total_ms - *pair->fast_ms});
    };
    pair_->strong_call =
        call_within(worker, std::move(context),
                    [pair = pair_, on_strong = std::move(on_strong)](SubrequestReply reply) {
                      if (on_strong) on_strong(reply);
                      pair->take_strong(std::move(reply));
                    });
  }

  // The fast answer is the cascade's extra cost.
  void conclude(RequestContext& context, const RequestResult& result, bool was_fast) {
    const Record& record = result.record;
    const bool served = record.status == Status::ok;
    if (served && was_fast) {
      if (record.cost_usd)
        context.techniques.effects.push_back(
            {Technique::cascade, true, std::nullopt, -*record.cost_usd});
      reader_.read_end();
      pair_->fast_ms = record.total_ms;
      pair_->take_fast(reader_.text());
    } else {
      pair_->drop(served ? "same" : "failed");
    }
    if (!held_open_) return;
    if (!served) {
      client_.end(false);
    } else if (pair_->settled()) {
      finish();
    } else {
      pair_->on_settled = [this] { finish(); };
      heartbeat_.set(now() + refinement_heartbeat);
    }
  }

  void finish() {
    heartbeat_.cancel();
    client_.chunk(pair_->event());
    client_.end(false);
  }

  void beat() {
    client_.chunk(filler_);
    client_.flush(false);
    heartbeat_.set(now() + refinement_heartbeat);
  }

  void on_drained() override { proxy_->on_drained(); }
  void on_lost(Loss why) override {
    heartbeat_.cancel();
    const bool waiting = std::exchange(pair_->on_settled, nullptr) != nullptr;
    proxy_->on_lost(why);
    if (!waiting || why != Loss::shutting_down) return;
    pair_->drop("failed");
    finish();
  }

  void begin(int status, std::string_view lines, std::optional<std::uint64_t> length) override {
    in_band_ = in_band_ && status == 200 && contains(lines, "event-stream");
    client_.begin(status, lines, in_band_ ? std::nullopt : length);
  }
  void chunk(std::string_view bytes) override {
    client_.chunk(bytes);
    if (pair_->settled()) return;
    reader_.read_body(bytes, Arrival::exactly(now()));
    read_bytes_ = std::min(read_bytes_ + bytes.size(), llm::ReplyReader::max_event_bytes);
    if (!memory_.try_resize(2 * read_bytes_, net::MemoryBudget::Use::reply)) pair_->drop("failed");
  }
  void end(bool then_close) override {
    held_open_ = in_band_;
    if (in_band_) {
      client_.flush(false);
    } else {
      client_.end(then_close);
    }
  }

  std::shared_ptr<CascadeAnswers> pair_;
  std::string_view filler_;  // a heartbeat's text
  bool in_band_, held_open_ = false;
  llm::ReplyReader reader_;
  net::Timer heartbeat_;
  net::Reservation memory_;  // for what the reader keeps
  std::size_t read_bytes_ = 0;
  std::optional<ProxySession> proxy_;
};

class RefinementPoll final : public net::Session {
 public:
  RefinementPoll(Worker& worker, const net::HttpHead& head, const Key* key,
                 net::Responder& responder)
      : refinements_(refinements_of(*worker.worker_config()->snapshot)),
        responder_(responder),
        id_(printable(address_of(head).rest.substr(refinements_path.size()), 100)),
        inbox_(worker),
        timer_(worker.loop(), [this] { say_pending(); }) {
    const auto [known, json] =
        refinements_.find(id_, owner_of(head, key), now(), this, inbox_.sender());
    if (!known) {
      send(responder, response_for(api_of(head),
                                   {404, "refinement_not_found",
                                    "There is no such refinement. They are kept for 10 minutes."}));
    } else if (json) {
      say(*json);
    } else if (contains(address_of(head).query, "wait=false")) {
      say_pending();
    } else {
      inbox_.await_message([this](const std::string& text) { say(text); });
      timer_.set(now() + longest_poll);
    }
  }
  ~RefinementPoll() override { refinements_.take_back(id_, this); }

 private:
  void say(const std::string& json) { send(responder_, own_page("application/json", json)); }

  void say_pending() {
    std::string out;
    JsonWriter json(out);
    begin_verdict(json, id_, "pending").end_object();
    say(out);
  }

  Refinements& refinements_;
  net::Responder& responder_;
  std::string id_;
  Inbox inbox_;
  net::Timer timer_;
};

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<CascadeTiers>();
  for (const config::Setting& tier : table.members({"fast", "strong"})) made->tiers.read(tier);
  return made;
}

bool will_cascade(const RequestContext& context) {
  const auto* technique = technique_of<CascadeTiers>(context.route);
  if (technique == nullptr) return false;
  const Tiers& tiers = technique->tiers;
  const routing::Mask allowed = context.route_request.allowed;
  return (tiers.fast & allowed) != 0 && (tiers.strong & allowed) != 0 &&
         context.cascade != CascadeUse::off && !context.techniques.paused.has(Technique::cascade) &&
         context.generates() && context.dialect.has_messages &&
         !context.dialect.client.stores_replies && !complexity::found_simple(context) &&
         context.route_request.priority != Priority::batch &&
         context.body["tools"].items().empty() && !context.body["functions"] &&
         !context.has_hosted_tools() && !(context.body["n"].count() > 1) &&
         refinements_of(context.snapshot()).has_room();
}

std::unique_ptr<net::Session> cascade(Worker& worker, std::unique_ptr<RequestContext> context,
                                      net::Responder& responder, StrongAnswer on_strong) {
  return std::make_unique<Cascade>(worker, std::move(context), responder, std::move(on_strong));
}

std::unique_ptr<RequestContext> asked_again(Worker& worker, const RequestContext& first,
                                            SubrequestKind subrequest) {
  auto context = subrequest_for(
      worker, first.worker_config, *first.route, subrequest,
      {head_for_whole_reply(first), body_for_whole_reply(first), worker.now()}, first.key);
  if (context) context->named_route = first.named_route;
  const auto* technique = technique_of<CascadeTiers>(first.route);
  if (context && technique != nullptr) context->route_request.preferred = technique->tiers.strong;
  return context;
}

bool asks_for_refinement(const net::HttpHead& head, const ConfigSnapshot& snapshot) {
  return address_of(head).rest.starts_with(refinements_path) &&
         snapshot.technique_state.find<Refinements>() != nullptr;
}

std::unique_ptr<net::Session> fetch_refinement(Worker& worker, const net::HttpHead& head,
                                               const Key* key, net::Responder& responder) {
  return std::make_unique<RefinementPoll>(worker, head, key, responder);
}

}  // namespace tokenpace::gateway::cascade
