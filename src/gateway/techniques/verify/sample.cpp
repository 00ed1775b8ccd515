#include "gateway/techniques/verify/sample.h"

#include <fmt/format.h>

#include "base/json_writer.h"
#include "gateway/prompt/answer_fingerprint.h"
#include "gateway/proxy/answer_check.h"
#include "gateway/proxy/call_cost.h"
#include "gateway/proxy/call_routing.h"
#include "gateway/proxy/client_stream.h"
#include "gateway/proxy/savings.h"
#include "gateway/proxy/subrequest.h"
#include "gateway/techniques/verify/verify.h"
#include "llm/client/reply_reader.h"
#include "loadgen/workload/judging.h"

namespace tokenpace::gateway::verify {
namespace {

constexpr std::size_t longest_for_a_judge = 8'000;  // bytes, of each of its three texts
constexpr std::int64_t judges_tokens = 1'024;       // it may reason first

// Only what has no side effects can be asked twice, and only text can be compared. A call that
// offers tools is likely to be answered in text only once it has a tool's result.
bool can_be_checked(const RequestContext& context) {
  const JsonObject& body = context.body;
  if (!context.is_self_contained() || context.untimed || body["n"].count() > 1 ||
      context.route_request.priority == Priority::batch)
    return false;
  if (body["tools"].items().empty() && !body["functions"]) return true;
  const std::vector<llm::Block> blocks = llm::blocks_of(context.api, body);
  return !blocks.empty() && blocks.back().kind == llm::Block::Kind::result;
}

std::string question_in(const RequestContext& context) {
  std::string question;
  for (const llm::Block& block : llm::blocks_of(context.api, context.body)) {
    if (block.kind == llm::Block::Kind::text)
      question += fmt::format("{}: {}\n", name_of(block.role), block.value.text());
  }
  return printable(std::string_view(question).substr(
      question.size() - std::min(question.size(), longest_for_a_judge)));
}

// It outlives its client.
class Sample : public std::enable_shared_from_this<Sample> {
 public:
  Sample(Worker& worker, const RequestContext& context, const Verification& settings)
      : worker_(worker),
        config_(context.worker_config),
        settings_(settings),
        route_(*context.route),
        named_route_(context.clients_route()),
        key_(context.key),
        tenant_(context.tenant),
        head_(head_for_whole_reply(context)),
        question_(question_in(context)),
        reader_(
            {.api = context.api, .stream = context.stream, .keep_text = true, .with_quota = false}),
        memory_(context.request.memory.another()) {
    const std::array<BodyField, 1> unstored{
        {{"store", context.dialect.client.stores_replies ? "false" : ""}}};
    body_ = with_members(scan_object(body_for_whole_reply(context)), unstored);
    reader_.read_head(200,
                      {{"Content-Type", std::string(llm::content_type_of(framing_of(context)))}});
    keep(body_.size());
  }

  void read(std::string_view bytes) {
    if (keep(bytes.size())) reader_.read_body(bytes, Arrival::exactly(worker_.now()));
  }
  void reply_ended() { whole_ = true; }

  // A technique is suspected before its target. Once it is paused, the target has the checks.
  void call_ended(const RequestOutcome& outcome, const Record& record) {
    const Techniques applied = techniques_of(outcome);
    if (outcome.served(record) == nullptr || applied.has(Technique::cascade) || record.tools)
      return;
    const std::string& target = outcome.answering->upstream_request->upstream().target.name;
    if (target != settings_.reference_name)
      check_ = std::make_shared<AnswerCheck>(worker_, route_, target);
    for (const Technique each :
         {Technique::lower_effort, Technique::output_limit, Technique::compression}) {
      if (applied.has(each)) check_ = std::make_shared<AnswerCheck>(worker_, route_, each);
    }
    if (check_) worker_.post([self = shared_from_this()] { self->ask_reference(); });
  }

 private:
  bool keep(std::size_t bytes) {
    kept_bytes_ += bytes;
    lost_ = lost_ || kept_bytes_ > llm::ReplyReader::max_reply_bytes ||
            !memory_.try_resize(2 * kept_bytes_, net::MemoryBudget::Use::reply);
    return !lost_;
  }

  // `then` gets the text of a reply that succeeded. It is not called where nothing could be sent.
  bool ask(const Route& side, net::ReceivedRequest request, std::shared_ptr<AnswerCheck> holder,
           std::function<void(std::optional<std::string>)> then) {
    auto context = worker_.stopping()
                       ? nullptr
                       : subrequest_for(worker_, config_, side, SubrequestKind::verification,
                                        std::move(request), key_);
    if (!context) return false;
    context->named_route = &named_route_;
    context->tenant = tenant_;
    context->check = std::move(holder);
    const Price* price = price_of(*side.upstreams.front(), *context);
    const Record likely{.input_tokens = std::llround(context->route_request.tokens),
                        .output_tokens = 2 * tokens_in(std::ssize(reader_.text()))};
    const auto [answer, usd] =
        settings_.cap->reserve(price != nullptr ? cost_of(*price, likely).value_or(0) : 0,
                               settings_.max_daily_usd, wall_now());
    if (answer == DailyCap::Answer::first_refusal_today) {
      worker_.shared_state().log.event(telemetry::Log::Level::warning, "verify_capped",
                                       "Checks are being left out, to keep to max_daily_cost.",
                                       {{"route", route_.name}});
    }
    if (answer != DailyCap::Answer::granted) return false;
    const Api api = context->api;
    call_within(
        worker_, std::move(context),
        [self = shared_from_this(), held_usd = usd, api,
         then = std::move(then)](const SubrequestReply& reply) {
          self->settings_.cap->settle(
              held_usd,
              reply.record.cost_usd.value_or(reply.record.http_status >= 400 ? 0 : held_usd));
          then(reply.ok() ? std::optional(llm::text_of(api, reply.body, false)) : std::nullopt);
        });
    return true;
  }

  void ask_reference() {
    if (!whole_ || lost_) return;
    reader_.read_end();
    ask(*settings_.reference, {std::move(head_), std::move(body_), worker_.now()}, check_,
        [this](const std::optional<std::string>& reference) {
          trim(reference.value_or("")).empty() ? check_->conclude(std::nullopt)
                                               : compare(*reference, reader_.text());
        });
  }

  void compare(const std::string& reference, const std::string& answer) {
    const bool equal = trim(reference) == trim(answer);
    if (equal || settings_.grader == Grader::exact || trim(answer).empty()) {
      check_->conclude(equal);
      return;
    }
    const bool alike =
        prompt::agree(prompt::fingerprint_of(reference), prompt::fingerprint_of(answer));
    if (settings_.grader == Grader::words) {
      check_->conclude(alike);
      return;
    }
    const std::string body = fmt::format(
        R"({{"model":{},"max_tokens":{},"messages":[{{"role":"system","content":{}}},{{"role":"user","content":{}}}]}})",
        json_string(route_.name), judges_tokens, json_string(loadgen::judges_instructions),
        json_string(loadgen::case_for_a_judge(question_, printable(reference, longest_for_a_judge),
                                              printable(answer, longest_for_a_judge))));
    // Without a ruling, the words decide. To leave it out would count only the equal answers.
    const auto heed = [this, alike](const std::optional<std::string>& ruling) {
      check_->conclude(loadgen::ruling_in(ruling.value_or("")).value_or(alike));
    };
    if (!ask(*settings_.judge,
             {{.method = "POST", .target = "/v1/chat/completions"}, body, worker_.now()}, nullptr,
             heed))
      heed(std::nullopt);
  }

  Worker& worker_;
  std::shared_ptr<const WorkerConfig> config_;
  const Verification& settings_;
  const Route &route_, &named_route_;
  const Key* key_;
  std::optional<std::string> tenant_;
  net::HttpHead head_;
  std::string body_, question_;
  llm::ReplyReader reader_;
  net::Reservation memory_;
  std::size_t kept_bytes_ = 0;
  bool whole_ = false, lost_ = false;
  std::shared_ptr<AnswerCheck> check_;
};

struct Drawn {
  std::shared_ptr<Sample> sample;
};

class Listener final : public net::Session, ForwardingResponder {
 public:
  Listener(Worker& worker, std::unique_ptr<RequestContext> context, net::Responder& client,
           const Verification& settings, CarryOut carry_out)
      : ForwardingResponder(client), sample_(std::make_shared<Sample>(worker, *context, settings)) {
    context->state.get<Drawn>().sample = sample_;
    session_ = carry_out(worker, std::move(context), *this);
  }

 private:
  void on_drained() override { session_->on_drained(); }
  void on_draining() override { session_->on_draining(); }
  void on_lost(Loss why) override { session_->on_lost(why); }

  void chunk(std::string_view bytes) override {
    client_.chunk(bytes);
    sample_->read(bytes);
  }
  void end(bool then_close) override {
    sample_->reply_ended();
    client_.end(then_close);
  }

  std::shared_ptr<Sample> sample_;
  std::unique_ptr<net::Session> session_;
};

}  // namespace

std::unique_ptr<net::Session> with_sampling(Worker& worker, std::unique_ptr<RequestContext> context,
                                            net::Responder& responder, CarryOut carry_out) {
  const auto* settings = technique_of<Verification>(context->route);
  if (settings == nullptr || !worker.random().chance(settings->share) || !can_be_checked(*context))
    return carry_out(worker, std::move(context), responder);
  return std::make_unique<Listener>(worker, std::move(context), responder, *settings, carry_out);
}

void check_if_sampled(const RequestOutcome& outcome, const Record& record) {
  if (const auto* drawn = outcome.context.state.find<Drawn>())
    drawn->sample->call_ended(outcome, record);
}

}  // namespace tokenpace::gateway::verify
