#include "gateway/techniques/cache/fill.h"

#include "gateway/proxy/client_stream.h"

namespace tokenpace::gateway::cache {
namespace {

using Stage = SingleFlight::Stage;

std::string_view value_in(std::string_view lines, std::string_view name) {
  for (const std::string_view line : split(lines, '\n')) {
    if (begins_ignoring_case(line, name)) return trim(line.substr(name.size()));
  }
  return {};
}

}  // namespace

CacheFill::CacheFill(Worker& worker, std::unique_ptr<RequestContext> context,
                     net::Responder& client, std::shared_ptr<PendingCacheEntry> pending_entry,
                     std::shared_ptr<SingleFlight::Flight> flight)
    : worker_(worker),
      cache_(cache_of(*context->route)),
      client_(&client),
      pending_entry_(std::move(pending_entry)),
      flight_(std::move(flight)),
      inbox_(worker),
      number_(worker.new_number()),
      framing_(framing_of(*context)),
      stream_(context->stream),
      with_usage_(context->wants_usage()) {
  context->on_end = [this](RequestContext& ended, const RequestResult& result) {
    conclude(ended, result);
  };
  proxy_.emplace(worker, std::move(context), static_cast<net::Responder&>(*this));
}

CacheFill::~CacheFill() { land(Stage::broken_off); }

void CacheFill::on_drained() {
  if (concluded_) return;
  if (!keeps_) await_followers();
  if (unsent_bytes() == 0) proxy_->on_drained();
}

void CacheFill::await_followers() {
  inbox_.await([this] { on_drained(); });
}

void CacheFill::lose_client(std::unique_ptr<CacheFill>& fill, Loss why) {
  Worker& worker = fill->worker_;
  const std::uint64_t number = fill->number_;
  const auto give_up = [&worker, number] {
    worker.post([&worker, number] { worker.cancel(number); });
  };
  if (why == Loss::shutting_down || !fill->flight_ ||
      !fill->cache_->single_flight.is_followed(*fill->flight_, give_up)) {
    fill->on_lost(why);
    return;
  }
  fill->client_ = nullptr;
  CacheFill& kept = *fill;
  worker.detach(number, std::move(fill));
  kept.on_drained();
}

void CacheFill::land(Stage stage) {
  if (flight_) cache_->single_flight.end(*std::exchange(flight_, nullptr), stage);
}

void CacheFill::begin(int status, std::string_view lines, std::optional<std::uint64_t> length) {
  if (client_ != nullptr) client_->begin(status, lines, length);
  const std::string_view type = value_in(lines, "content-type:");
  const bool as_asked = contains(type, "event-stream") == (framing_ == llm::Framing::events);
  if (status == 200 && as_asked && value_in(lines, "content-encoding:").empty()) {
    cache_->single_flight.begin(*flight_, value_in(lines, "x-tokenpace-target:"));
    return;
  }
  land(Stage::broken_off);
  if (client_ == nullptr)
    worker_.post([&worker = worker_, number = number_] { worker.cancel(number); });
}

void CacheFill::chunk(std::string_view bytes) {
  if (client_ != nullptr) client_->chunk(bytes);
  if (flight_ && !cache_->single_flight.add(*flight_, bytes) && std::exchange(keeps_, false))
    await_followers();
}

Instant CacheFill::flush(bool stamped) {
  return client_ != nullptr ? client_->flush(stamped) : now();
}

void CacheFill::end(bool then_close) {
  ended_ = true;
  if (client_ != nullptr) client_->end(then_close);
}

void CacheFill::hang_up() {
  if (client_ != nullptr) client_->hang_up();
}

// While a reply is kept whole, others need not wait for a slow client. After that, the target is
// held to the pace of the slowest reader.
std::size_t CacheFill::unsent_bytes() const {
  const std::size_t own = client_ != nullptr ? client_->unsent_bytes() : 0;
  if (!flight_) return own;
  if (keeps_) return 0;
  const bool ahead = cache_->single_flight.is_ahead(*flight_, inbox_.sender());
  return ahead ? SingleFlight::window_bytes : own;
}

void CacheFill::conclude(const RequestContext& /*context*/, const RequestResult& result) {
  // SDKs hang up at a stream's last event, which may be before the target ends its reply.
  const bool whole = ended_ || (stream_ && result.record.status == Status::ok && result.passed_on);
  if (flight_ && keeps_ && whole && result.may_be_kept) {
    pending_entry_->keep(Answer{
        SingleFlight::bytes_of(*flight_), stream_, with_usage_, result.upstream->label, now(),
        result.record.total_ms.value_or(0) - result.record.attempt_began_ms.value_or(0),
        result.record.cost_usd});
  }
  land(whole ? Stage::ended : Stage::broken_off);
  concluded_ = true;
  worker_.release(number_);
}

}  // namespace tokenpace::gateway::cache
