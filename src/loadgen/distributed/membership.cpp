#include "loadgen/distributed/membership.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/units.h"

namespace tokenpace::distributed {

std::string ranks_text(const std::vector<std::int64_t>& ranks) {
  std::vector<std::string> parts;
  for (std::size_t from = 0, to = 0; from < ranks.size(); from = ++to) {
    while (to + 1 < ranks.size() && ranks[to + 1] == ranks[to] + 1) ++to;
    if (to == from + 1) to = from;
    parts.push_back(to == from ? std::to_string(ranks[to])
                               : fmt::format("{} to {}", ranks[from], ranks[to]));
  }
  const std::string last = parts.back();
  parts.pop_back();
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(parts, ", ") +
         (parts.empty() ? "" : " and ") + last;
}

Membership::Membership(Settings settings)
    : settings_(std::move(settings)),
      bus_(settings_.address, settings_.rank),
      members_(settings_.rank.count) {
  members_[0] = {.host = host_name(), .joined = true};
}

Membership::~Membership() {
  tell(settings_.rank.count, {.verb = CommandKind::leave});
  bus_.flush(settings_.interrupted() ? 200ms : std::min<Duration>(settings_.timeout, 3s));
}

std::vector<std::int64_t> Membership::absent() {
  std::vector<std::int64_t> ranks;
  for (std::int64_t rank = 0; rank < std::ssize(members_); ++rank) {
    if (!members_[rank].joined || bus_.silence(rank) > 500ms) ranks.push_back(rank);
  }
  return ranks;
}

bool Membership::gather(const std::string& terms) {
  terms_ = terms;
  const std::optional<redis::SharedClock> redis = reach_redis(bus_, settings_);
  if (!redis) return false;
  ahead_us_ = (clock_.wall - redis->epoch.date(clock_.instant)).count();
  longest_round_trip_ = redis->round_trip;
  bool said = false;
  const Instant since = now();
  for (auto ranks = absent(); !ranks.empty(); ranks = absent()) {
    if (settings_.interrupted()) return false;
    if (now() - since > 3s && !std::exchange(said, true))
      settings_.say(fmt::format("Waiting for {}.", ranks_text(ranks)));
    listen(report_interval);
    check_gathering(since);
  }
  bus_.close_membership();
  gathered_ = true;
  return true;
}

void Membership::check_gathering(Instant since) {
  const MessageBus::State state = bus_.state();
  if (state.fault && state.fault->lasting) throw redis::error_of(*state.fault);
  if (state.claimed_twice) {
    throw Error(fmt::format("two processes say that they are rank {}.", *state.claimed_twice),
                "If two runs share this Redis, give each its own TOKENPACE_JOB.");
  }
  if (const auto ranks = absent(); !ranks.empty() && now() - since > settings_.wait) {
    if (state.fault) throw redis::error_of(*state.fault);
    throw Error(fmt::format("{} did not join within {}.", ranks_text(ranks),
                            format_duration(settings_.wait)),
                "Check that each rank started, with the same --cluster and TOKENPACE_JOB, or raise "
                "--cluster-wait.",
                ExitStatus::no_result);
  }
}

void Membership::tell(std::int64_t ranks, const RankCommand& command) {
  const std::string text = to_text(command);
  for (std::int64_t rank = 1; rank < ranks; ++rank) bus_.send(rank, text);
}

void Membership::listen(Duration patience) {
  for (const auto& [rank, text] : bus_.receive(patience)) take(rank, report_in(text));
  if (gathered_) check_silences();
}

void Membership::take(std::int64_t rank, Report report) {
  Member& member = members_.at(rank);
  if (member.lost) return;
  if (report.topic == Topic::hello) {
    member = {.host = printable(report.host, 80), .joined = true};
    longest_round_trip_ = std::max(longest_round_trip_, from_ms(report.round_trip_ms));
    const std::vector<std::string> differing = differing_terms(terms_, report.terms);
    if (differing.empty()) return;
    throw Error(fmt::format("{} differs from rank 0 in {}.", name(rank), join(differing, ", ")),
                "Give every rank the same version, command and files. Only --region, --threads, "
                "keys and proxies may differ.");
  }
  if (!gathered_) {
    member.joined = false;  // it has said goodbye
    return;
  }
  if (report.topic == Topic::goodbye) {
    member.interrupted = report.why.empty();
    member.lost =
        member.interrupted ? "it was told to stop" : printable(without_full_stop(report.why), 300);
    bus_.disconnect(rank);
    return;
  }
  reports_[report.result].emplace_back(rank, std::move(report));
}

void Membership::check_silences() {
  // A launcher that has lost a process signals the rest, and kills them a second later.
  const Duration limit =
      settings_.interrupted() ? std::min<Duration>(600ms, settings_.timeout) : settings_.timeout;
  for (std::int64_t rank = 1; rank < std::ssize(members_); ++rank) {
    const Duration silence = bus_.silence(rank).value_or(0s);
    if (silence <= limit) continue;
    const std::optional<redis::Fault> fault = bus_.state().fault;
    members_[rank].lost = fault ? "Redis is down: " + fault->text
                                : "nothing was heard from it for " +
                                      format_duration(std::chrono::round<std::chrono::milliseconds>(
                                          silence / 100ms * 100ms));
    bus_.disconnect(rank);
  }
}

Membership::Reports Membership::take_reports(std::int64_t result) {
  auto found = reports_.extract(result);
  return found ? std::move(found.mapped()) : Reports{};
}

std::string Membership::name(std::int64_t rank) const {
  return fmt::format("rank {} ({})", rank, member(rank).host);
}

Duration Membership::notice() const { return 100ms + (2 * longest_round_trip_); }

}  // namespace tokenpace::distributed
