#include "net/redis/client.h"

#include <fmt/format.h>

#include <utility>

#include "base/units.h"

namespace tokenpace::redis {
namespace {

constexpr Duration check_interval = 500ms, pause_before_retry = 250ms;
constexpr std::size_t most_unsent_bytes = std::size_t{64} << 20U;
constexpr int clock_readings = 4;

std::optional<WallTime> time_in(const Reply& reply) {
  if (reply.items.size() != 2) return std::nullopt;
  const double us = (parse_decimal(reply.items[0]).value_or(1e18) * 1e6) +
                    parse_decimal(reply.items[1]).value_or(1e18);
  if (us > 4e15) return std::nullopt;
  return WallTime(std::chrono::microseconds(static_cast<std::int64_t>(us)));
}

}  // namespace

Error error_of(const Fault& fault) {
  const char* fix = "Check that Redis is running there, and that this machine can reach it.";
  if (fault.lasting) fix = "Check the address in --cluster.";
  if (contains(fault.text, "certificate")) fix = "Name its authority with --cluster-ca-file.";
  if (contains_any(fault.text, {"AUTH", "WRONGPASS"}))
    fix = "Check the password: in --cluster, or in TOKENPACE_CLUSTER_PASSWORD.";
  if (contains(fault.text, "NOPERM"))
    fix = "Allow the user GET, SET, DEL, TIME, PING, SELECT, PUBLISH and SUBSCRIBE on tokenpace:*.";
  return {"Redis cannot be used: " + fault.text + ".", fix,
          fault.lasting ? ExitStatus::bad_input : ExitStatus::no_result};
}

Redis::Redis(net::Loop& loop, ServerAddress address, std::string channel, Events events)
    : loop_(loop),
      address_(std::move(address)),
      channel_(std::move(channel)),
      events_(std::move(events)),
      resolver_(loop, address_.route.origin.host, address_.route.origin.port_or_default()),
      timer_(loop, [this] { commands_ ? check() : connect(); }) {
  timer_.set(now());
}

void Redis::connect() {
  const auto on_fault = [this](const Fault& fault) { fail(fault); };
  commands_ = std::make_unique<Connection>(loop_, address_, resolver_,
                                           Connection::Events{.on_fault = on_fault});
  subscription_ = std::make_unique<Connection>(
      loop_, address_, resolver_,
      Connection::Events{.on_fault = on_fault, .on_message = events_.on_message});
  commands_->insist({"PUBLISH", channel_, ""});  // so that a lack of permission shows at once
  subscription_->insist({"SUBSCRIBE", channel_},
                        [this](const Reply& /*reply*/) { read_clock(clock_readings, {}); });
  timer_.set(now() + check_interval);
}

void Redis::read_clock(int times, const SharedClock& best) {
  commands_->insist({"TIME"}, [this, times, best, asked_at = now()](const Reply& reply) {
    const Duration took = now() - asked_at;
    const std::optional<WallTime> time = time_in(reply);
    if (!time) {
      fail({address_.name() + " does not tell the time as Redis does", true});
      return;
    }
    const SharedClock better =
        took < best.round_trip ? SharedClock{{asked_at + (took / 2), *time}, took} : best;
    if (times > 1) {
      read_clock(times - 1, better);
      return;
    }
    clock_ = better;
    up_ = true;
    events_.on_up();
  });
}

void Redis::check() {
  timer_.set(now() + check_interval);
  for (Connection* each : {commands_.get(), subscription_.get()}) {
    const std::optional<Instant> since = each->waiting_since();
    if (since && now() - *since > longest_silence) {
      fail({fmt::format("{} has not answered for {}", address_.name(),
                        format_duration(longest_silence))});
      return;
    }
    if (each->unsent_bytes() > 2 * most_unsent_bytes) {
      fail({address_.name() + " does not keep up"});
      return;
    }
    if (up_ && !since) each->insist({"PING"});
  }
}

void Redis::fail(const Fault& fault) {
  up_ = false;
  for (std::unique_ptr<Connection>* each : {&commands_, &subscription_}) {
    (*each)->close();
    loop_.dispose(std::move(*each));
  }
  resolver_.forget();
  timer_.set(now() + pause_before_retry);
  events_.on_down(fault);
}

void Redis::ask(Words command, Connection::Callback then) {
  if (up_ && commands_->unsent_bytes() < most_unsent_bytes)
    commands_->ask(command, std::move(then));
}

void Redis::publish(std::string_view channel, std::string_view message) {
  if (up_) commands_->insist({"PUBLISH", channel, message});
}

}  // namespace tokenpace::redis
