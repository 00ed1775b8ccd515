#include "call/call.h"

#include <algorithm>
#include <utility>

#include "core/units.h"

namespace tokenpace {
namespace {

// After its end marker, a reply gets this long to end in good order and free its connection.
constexpr Duration closing_grace = 250ms;

std::optional<double> to_optional_ms(std::optional<Duration> duration) {
  return duration ? std::optional(to_ms(*duration)) : std::nullopt;
}

void fill_connection(Record& record, const net::Departure& departure) {
  if (departure.connected) {
    record.connection = departure.reused ? ConnectionUse::reused : ConnectionUse::opened;
  }
  record.redialed = departure.redialed;
  record.dns_ms = to_optional_ms(departure.setup.dns);
  record.connect_ms = to_optional_ms(departure.setup.connect);
  record.tls_ms = to_optional_ms(departure.setup.tls);
  record.rtt_ms = to_optional_ms(departure.round_trip);
}

}  // namespace

Call::Call(net::Pool& pool, const CallSettings& settings, Callback on_done)
    : settings_(settings),
      on_done_(std::move(on_done)),
      exchange_(pool, *this),
      timer_(pool.loop(), [this] { check_time(); }) {}

void Call::start(std::string request, Instant scheduled_at) {
  reader_ = ReplyReader();
  scheduled_at_ = scheduled_at;
  active_ = true;
  replied_ = relaxed_ = concluded_ = false;
  exchange_.start(std::move(request));
  heard_at_ = exchange_.departure().at;
  set_timer();
}

void Call::cancel() {
  if (active_) finish(Cut{Status::cancelled, "stopped before the reply ended"}, now());
}

void Call::set_timer() {
  const Instant deadline = exchange_.departure().at + settings_.timeout;
  const auto& silence = settings_.silence_timeout;
  timer_.set(silence ? std::min(deadline, heard_at_ + *silence) : deadline);
}

void Call::check_time() {
  const Instant at = now();
  const auto& silence = settings_.silence_timeout;
  if (concluded_) {
    finish(std::nullopt, at);
  } else if (at >= exchange_.departure().at + settings_.timeout) {
    const std::string what = reader_.clock().any_token() ? "no end to the reply" : "no token";
    finish(Cut{Status::timeout, what + " within " + format_duration(settings_.timeout)}, at);
  } else if (silence && at >= heard_at_ + *silence) {
    finish(Cut{Status::timeout, "nothing from the server for " + format_duration(*silence)}, at);
  } else {
    set_timer();
  }
}

void Call::on_head(const net::HttpHead& head, const Arrival& arrival) {
  replied_ = true;
  reader_.read_head(head.status, head.headers);
  if (reader_.broken()) finish(std::nullopt, arrival.at);
}

void Call::on_body(std::string_view bytes, const Arrival& arrival) {
  heard_at_ = arrival.at;
  reader_.read_body(bytes, arrival);
  if (reader_.broken()) {
    finish(std::nullopt, arrival.at);
    return;
  }
  if (!relaxed_ && reader_.clock().any_output()) {
    relaxed_ = true;
    exchange_.relax();
  }
  if (!concluded_ && reader_.concluded()) {
    concluded_ = true;
    timer_.set(now() + closing_grace);
  }
}

void Call::on_end(const Arrival& arrival) {
  reader_.read_end();
  finish(std::nullopt, arrival.at);
}

void Call::on_fault(net::Fault fault, const std::string& message) {
  Status status = replied_ ? Status::truncated : Status::connect_error;
  if (fault == net::Fault::malformed) status = Status::protocol_error;
  finish(Cut{status, message}, now());
}

void Call::finish(std::optional<Cut> cut, Instant ended_at) {
  active_ = false;
  timer_.cancel();
  exchange_.cancel();
  const net::Departure& departure = exchange_.departure();
  ended_at = std::max(ended_at, departure.at);

  Record record{.scheduled_at = settings_.epoch.date(scheduled_at_),
                .started_at = settings_.epoch.date(departure.at),
                .duration_ms = to_ms(ended_at - departure.at),
                .send_lag_ms = to_ms(std::max(departure.at - scheduled_at_, Duration{}))};
  fill_connection(record, departure);
  reader_.fill(record, {.start = departure.at,
                        .start_slack = departure.at_slack,
                        .cut = std::move(cut),
                        .secrets = settings_.secrets});
  on_done_(std::move(record), ended_at);
}

}  // namespace tokenpace
