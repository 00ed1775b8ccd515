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
std::size_t sequences_of(const RequestContext& context) {
  constexpr std::int64_t most = 1'024;
  if (!context.dialect.has_messages) {
    const std::vector<JsonSpan> prompts = context.body["prompt"].items();
    return prompts.empty() || prompts.front().number() ? 0 : prompts.size();
  }
  const std::int64_t count = context.body["n"].count().value_or(1);
  return count > 1 ? static_cast<std::size_t>(std::min(count, most)) : 0;
}

std::vector<BodyField> for_one_token(const RequestContext& context, const Target& target) {
  std::vector<BodyField> fields{{"stream", "false"},
                                {"stream_options", ""},
                                {"kv_transfer_params", to_be_sent_on},
                                {"max_tokens", "1"},
                                {"min_tokens", "1"}};
  if (context.body["max_completion_tokens"] || target.quirks.modern_cap)
    fields.push_back({"max_completion_tokens", "1"});
  return fields;
}

}  // namespace

PrefillRequest::PrefillRequest(Worker& worker, const RequestContext& context,
                               const Settings& settings, const Route& route)
    : worker_(worker),
      context_(context),
      settings_(settings),
      route_(route),
      ticket_{.route_request = context.route_request} {
  routing::RouteRequest& route_request = ticket_.route_request;
  route_request.route = &route.policy;
  route_request.allowed = permitted(route, context.key);
  route_request.preferred = 0;
  route_request.kind = routing::Kind::streamed;
  route_request.clauses = {};
}

PrefillRequest::~PrefillRequest() { cancel(routing::Report::Verdict::blameless); }

std::vector<BodyField> PrefillRequest::bootstrap(const Upstream& upstream) const {
  const auto each = [count = sequences_of(context_)](const auto& value) {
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

bool PrefillRequest::begin(const UpstreamOptions& options) {
  cancel(routing::Report::Verdict::blameless);
  ticket_.tried = 0;
  return send(options);
}

bool PrefillRequest::send(UpstreamOptions options) {
  lease_ = worker_.shared_state().dispatcher.seize(ticket_, worker_.now());
  if (!lease_) return false;
  const Upstream& upstream = *route_.upstreams[lease_->index];
  fields_.clear();
  if (settings_.at_once) {
    options.fields = fields_ = bootstrap(upstream);
  } else {
    options.fields = for_one_token(context_, upstream.target);
    // The engines identify a transfer by this id, so the client must not choose it.
    options.request_id = request_id_ = fmt::format("tokenpace-{:016x}", fresh_seed());
  }
  Outbound outbound = outbound_for(context_, upstream, options);
  outbound.as_it_comes = true;
  outbound.stream = outbound.stream && settings_.at_once;
  if (upstream_request_) worker_.loop().dispose(std::move(upstream_request_));
  upstream_request_ = std::make_unique<UpstreamRequest>(static_cast<UpstreamRequest::Owner&>(*this),
                                                        context_, upstream, std::move(outbound));
  return true;
}

bool PrefillRequest::retry(UpstreamOptions& options) {
  const auto other = upstream_request_->status == 404
                         ? next_options(context_, upstream_request_->upstream(), options,
                                        upstream_request_->output)
                         : std::nullopt;
  if (other) {
    ticket_.tried = 0;
    options = *other;
  }
  return (other || deserves_another_try(*upstream_request_, context_)) && send(options);
}

void PrefillRequest::cancel(routing::Report::Verdict verdict) {
  if (!lease_) return;
  upstream_request_->cut({Status::cancelled, ""});
  worker_.shared_state().dispatcher.release(ticket_, *lease_, {.verdict = verdict}, worker_.now());
  lease_.reset();
}

// One token may well be blank.
bool PrefillRequest::succeeded() const {
  return upstream_request_->status / 100 == 2 && !upstream_request_->reports_error() &&
         (upstream_request_->record.status == Status::ok ||
          upstream_request_->record.status == Status::empty ||
          (settings_.at_once && upstream_request_->record.status == Status::truncated));
}

UpstreamOptions PrefillRequest::for_attempt(UpstreamOptions options) const {
  options.fields = fields_;
  options.request_id = request_id_;
  return options;
}

void PrefillRequest::on_progress(UpstreamRequest& upstream_request) {
  upstream_request.output.clear();
  if (!upstream_request.reports_error()) return;
  upstream_request.cut({Status::stream_error, ""});
  on_done(upstream_request);
}

void PrefillRequest::on_done(UpstreamRequest& upstream_request) {
  routing::Dispatcher& dispatcher = worker_.shared_state().dispatcher;
  routing::Report report = report_of(upstream_request, context_);
  if (succeeded()) {
    report.verdict = routing::Report::Verdict::served;
    report.pace = {};
    dispatcher.answered(ticket_, *lease_, worker_.now());
    const JsonSpan where =
        settings_.at_once ? JsonSpan() : scan_object(upstream_request.output)["kv_transfer_params"];
    if (where) fields_ = {{"kv_transfer_params", std::string(where.raw())}};
  }
  dispatcher.release(ticket_, *lease_, report, worker_.now());
  lease_.reset();
  on_end();
}

}  // namespace tokenpace::gateway::disaggregation
