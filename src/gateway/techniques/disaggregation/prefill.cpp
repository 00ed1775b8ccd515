#include "gateway/techniques/disaggregation/prefill.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "gateway/proxy/outcomes.h"

namespace tokenpace::gateway::disaggregation {
namespace {

constexpr const char* to_be_sent_on =
    R"({"do_remote_decode":true,"do_remote_prefill":false,"remote_engine_id":null,)"
    R"("remote_block_ids":null,"remote_host":null,"remote_port":null})";

// SGLang wants a room for each sequence of a request that makes several. 0 for a plain one.
std::size_t sequences_of(const RequestContext& order) {
  constexpr std::int64_t most = 1'024;
  if (order.endpoint == Endpoint::completions) {
    const std::vector<JsonSpan> prompts = order.body["prompt"].items();
    return prompts.empty() || prompts.front().number() ? 0 : prompts.size();
  }
  const std::int64_t count = order.body["n"].count().value_or(1);
  return count > 1 ? static_cast<std::size_t>(std::min(count, most)) : 0;
}

std::vector<BodyField> for_one_token(const RequestContext& order, const Target& target) {
  std::vector<BodyField> fields{{"stream", "false"},
                                {"stream_options", ""},
                                {"kv_transfer_params", to_be_sent_on},
                                {"max_tokens", "1"},
                                {"min_tokens", "1"}};
  if (order.body["max_completion_tokens"] || target.quirks.modern_cap)
    fields.push_back({"max_completion_tokens", "1"});
  return fields;
}

}  // namespace

void strip_transfer_fields(RequestContext& order) {
  std::vector<BodyField> gone;
  for (const auto& [name, value] : order.body.members) {
    const std::string text = name.text();
    if (text == "kv_transfer_params" || text.starts_with("bootstrap_")) gone.push_back({text, ""});
  }
  if (!gone.empty()) order.replace_body(with_members(order.body, gone));
}

bool is_worth_splitting(const RequestContext& order, const routing::Lease& at_decode) {
  const config::DisaggregateSettings& settings = *order.route->settings.techniques.disaggregate;
  return order.generates() && (settings.at_once || order.endpoint != Endpoint::responses) &&
         at_decode.circumstances.tokens >= static_cast<double>(settings.min_tokens);
}

PrefillRequest::PrefillRequest(Worker& worker, const RequestContext& order,
                               std::function<void()> on_end)
    : worker_(worker),
      order_(order),
      settings_(*order.route->settings.techniques.disaggregate),
      on_end_(std::move(on_end)),
      ticket_{.demand = order.demand} {
  const Route& side = *order.route->prefill;
  routing::RouteRequest& demand = ticket_.demand;
  demand.route = &side.policy;
  demand.allowed = permitted(side, order.key);
  demand.preferred = 0;
  demand.kind = routing::Kind::streamed;
  demand.clauses = {};
}

PrefillRequest::~PrefillRequest() { cancel(routing::Report::Verdict::blameless); }

std::vector<BodyField> PrefillRequest::bootstrap(const Upstream& upstream) const {
  const auto each = [count = sequences_of(order_)](const auto& value) {
    if (count == 0) return std::string(value());
    std::vector<std::string> values(count);
    std::ranges::generate(values, value);
    return "[" + join(values, ",") + "]";
  };
  const std::string& host = upstream.target.url.host;
  return {{"bootstrap_host",
           each([&] { return json_string(contains(host, ":") ? "[" + host + "]" : host); })},
          {"bootstrap_port", each([&] { return std::to_string(settings_.bootstrap_port); })},
          {"bootstrap_room", each([] { return std::to_string(fresh_seed() >> 1U); })}};
}

bool PrefillRequest::begin(UpstreamOptions manner) {
  cancel(routing::Report::Verdict::blameless);
  grant_ = worker_.commons().dispatcher.seize(ticket_, now());
  if (!grant_) return false;
  const Upstream& upstream = *order_.route->prefill->upstreams[grant_->index];
  fields_.clear();
  if (at_once()) {
    manner.fields = fields_ = bootstrap(upstream);
  } else {
    manner.fields = for_one_token(order_, upstream.target);
    // The engines find a transfer by it, so a client's own will not do.
    manner.request_id = request_id_ = fmt::format("tokenpace-{:016x}", fresh_seed());
  }
  Outbound outbound = outbound_for(order_, upstream, manner);
  outbound.as_it_comes = true;
  outbound.stream = outbound.stream && at_once();
  if (leg_) worker_.loop().dispose(std::move(leg_));
  leg_ = std::make_unique<UpstreamRequest>(*order_.posting->pools[upstream.index],
                                           static_cast<UpstreamRequest::Owner&>(*this), order_,
                                           upstream, std::move(outbound));
  return true;
}

bool PrefillRequest::begin_again(UpstreamOptions& manner) {
  const auto other =
      leg_->status == 404 ? next_manner(order_, leg_->upstream(), manner) : std::nullopt;
  if (other) {
    ticket_.tried = 0;
    manner = *other;
  }
  return (other || deserves_another_try(*leg_, order_)) && begin(manner);
}

void PrefillRequest::cancel(routing::Report::Verdict verdict) {
  if (!grant_) return;
  leg_->cut({Status::cancelled, ""});
  worker_.commons().dispatcher.release(ticket_, *grant_, {.verdict = verdict}, now());
  grant_.reset();
  ticket_.tried = 0;
}

// One token may well be blank.
bool PrefillRequest::succeeded() const {
  return leg_->status / 100 == 2 && !leg_->reports_error() &&
         (leg_->record.status == Status::ok || leg_->record.status == Status::empty ||
          (at_once() && leg_->record.status == Status::truncated));
}

UpstreamOptions PrefillRequest::for_decode(UpstreamOptions manner) const {
  manner.fields = fields_;
  manner.request_id = request_id_;
  return manner;
}

void PrefillRequest::on_progress(UpstreamRequest& leg) {
  leg.output.clear();
  if (!leg.reports_error()) return;
  leg.cut({Status::stream_error, ""});
  on_done(leg);
}

void PrefillRequest::on_done(UpstreamRequest& leg) {
  routing::Dispatcher& dispatcher = worker_.commons().dispatcher;
  routing::Report report = report_of(leg, order_);
  if (succeeded()) {
    report.verdict = routing::Report::Verdict::served;
    report.pace = {};
    dispatcher.answered(ticket_, *grant_, now());
    const JsonSpan where = at_once() ? JsonSpan() : scan_object(leg.output)["kv_transfer_params"];
    if (where) fields_ = {{"kv_transfer_params", std::string(where.raw())}};
  }
  dispatcher.release(ticket_, *grant_, report, now());
  grant_.reset();
  on_end_();
}

}  // namespace tokenpace::gateway::disaggregation
