#include "loadgen/distributed/follower.h"

#include <fmt/format.h>

#include <map>

#include "base/json.h"
#include "base/units.h"
#include "loadgen/distributed/messages.h"
#include "loadgen/generator/generator.h"
#include "loadgen/runner/preparation.h"
#include "results/summary/slowest.h"

namespace tokenpace::distributed {
namespace {

// This rank's share of one result.
struct Part {
  loadgen::BenchmarkSpec spec;
  llm::CallSettings call;
  std::optional<loadgen::RequestMaker> requests;
  std::optional<loadgen::Generator> load;
  results::Slowest slowest;
  bool connecting = false, sending = false;
};

class Follower {
 public:
  Follower(const Settings& settings, std::span<const loadgen::BenchmarkSpec> plan)
      : settings_(settings),
        plan_(plan),
        bus_(settings.address, settings.rank),
        cost_limiter_(loadgen::share_of_cost(settings.max_cost, settings.rank.count)) {}

  RankExit run() {
    const std::optional<redis::SharedClock> redis = reach_redis(bus_, settings_);
    if (!redis) return {};
    redis_ = redis->epoch;
    send({.topic = Topic::hello,
          .host = host_name(),
          .terms = terms_of(plan_, settings_.max_cost),
          .round_trip_ms = to_ms(redis->round_trip)});
    RankExit departure;
    try {
      while (!dismissed_ && !settings_.interrupted() && !alone()) work();
      if (dismissed_) return {};
      if (!settings_.interrupted()) departure.error = why_alone();
      wind_down();
    } catch (const Error& error) {
      departure.error = error;
    }
    send({.topic = Topic::goodbye, .why = departure.error ? departure.error->what() : ""});
    bus_.flush(alone() ? 0ms : 500ms);
    departure.joined = bus_.silence(0).has_value();
    collect_undelivered(departure);
    return departure;
  }

 private:
  void send(const Report& report) { bus_.send(0, to_text(report)); }

  bool alone() {
    const std::optional<Duration> silence = bus_.silence(0);
    const std::optional<redis::Fault> fault = bus_.state().fault;
    if (!silence) return (fault && fault->lasting) || now() - started_ > settings_.wait;
    return *silence > settings_.timeout;
  }

  Error why_alone() {
    if (const std::optional<redis::Fault> fault = bus_.state().fault)
      return redis::error_of(*fault);
    if (bus_.silence(0)) {
      return {
          fmt::format("nothing was heard from rank 0 for {}.", format_duration(settings_.timeout)),
          "See its output. On a network that stalls, raise --cluster-timeout.",
          ExitStatus::no_result};
    }
    return {fmt::format("rank 0 did not answer within {}.", format_duration(settings_.wait)),
            "Check that it started, with the same --cluster and TOKENPACE_JOB, and had not already "
            "begun. Or raise --cluster-wait.",
            ExitStatus::no_result};
  }

  void work() {
    for (const MessageBus::Message& message : bus_.receive(report_interval))
      obey(command_in(message.text));
    for (auto& [result, part] : parts_) report_on(result, part);
  }

  void wind_down() {
    for (auto& [result, part] : parts_) {
      if (part.load) part.load->end_round();
    }
    for (auto& [result, part] : parts_) {
      while (part.load && part.sending) {
        if (settings_.interrupted()) part.load->cancel();
        report_on(result, part, report_interval);
      }
    }
  }

  void obey(const RankCommand& command) {
    dismissed_ = dismissed_ || command.verb == CommandKind::leave;
    if (command.verb == CommandKind::prepare) prepare_for(command);
    if (command.verb == CommandKind::close) parts_.erase(command.result);
    const auto found = parts_.find(command.result);
    if (found == parts_.end()) return;
    Part& part = found->second;
    if (command.verb == CommandKind::connect && part.requests) {
      part.load.emplace(
          loadgen::load_plan(part.spec, part.call, *part.requests),
          loadgen::SharedLimits{part.spec.target_state->rate_limiter, cost_limiter_, next_id_});
      part.connecting = true;
    }
    if (!part.load) return;
    if (command.verb == CommandKind::start) {
      part.load->join_round(command.tasks,
                            part.call.epoch.instant + (command.at - part.call.epoch.wall));
      part.sending = true;
    }
    if (command.verb == CommandKind::end_round) part.load->end_round();
    if (command.verb == CommandKind::cancel) part.load->cancel();
  }

  [[nodiscard]] loadgen::BenchmarkSpec spec_for(const RankCommand& command) const {
    Conditions conditions = conditions_in(JsonParser().parse(command.conditions));
    loadgen::BenchmarkSpec spec = plan_[static_cast<std::size_t>(conditions.series) % plan_.size()];
    conditions.region = spec.conditions.region;
    conditions.threads = spec.conditions.threads;
    conditions.proxy = spec.conditions.proxy;
    spec.conditions = conditions;
    spec.reasoning_allowance = conditions.reasoning_allowance;
    spec.times_priming = false;
    spec.prefix = command.prefix;
    spec.schedule = command.schedule;
    spec.target_state->prompts_used = command.prompts_used;
    return spec;
  }

  void prepare_for(const RankCommand& command) {
    Part& part = parts_[command.result];
    part.spec = spec_for(command);
    part.call = loadgen::call_settings_for(part.spec);
    part.call.epoch = {redis_.instant, redis_.wall + std::chrono::microseconds(command.ahead_us)};
    loadgen::Prober prober(*part.spec.target_state, cost_limiter_, part.call,
                           [this] { return settings_.interrupted() || alone(); });
    ResultInfo& info = results_[command.result] = {.index = command.result};
    std::optional<Record> failure =
        loadgen::prepare(part.spec, prober, cost_limiter_.limited(), info, part.requests);
    if (prober.stopped() == StopReason::interrupted) return;
    Report report{.topic = Topic::prepared,
                  .result = command.result,
                  .model = info.conditions.model,
                  .region = info.conditions.region,
                  .spent_usd = info.probes.spent_usd,
                  .polled = {.ending = prober.stopped()}};
    if (failure) loadgen::assign(report.polled.records.emplace_back(*failure), info);
    send(report);
  }

  void report_on(std::int64_t result, Part& part, Duration patience = {}) {
    if (!part.load) return;
    if (part.connecting && part.load->connected()) {
      part.connecting = false;
      send({.topic = Topic::connected, .result = result});
    }
    if (!part.sending) return;
    Report report{.topic = Topic::polled, .result = result, .polled = part.load->poll(patience)};
    part.sending = !report.polled.at_rest;
    for (Record& record : report.polled.records) {
      loadgen::assign(record, results_.at(result));
      loadgen::keep_timeline(record, part.slowest);
      if (!record.warmup) part.slowest.add(record);
    }
    send(report);
  }

  void collect_undelivered(RankExit& departure) {
    for (const std::string& text : bus_.disconnect(0))
      std::ranges::move(report_in(text).polled.records, std::back_inserter(departure.records));
    for (auto& [result, info] : results_) {
      if (std::ranges::count(departure.records, result, &Record::result) == 0) continue;
      info.ending = StopReason::partial;
      info.index = std::ssize(departure.results);
      departure.results.push_back(info);
    }
    for (Record& record : departure.records) {
      record.result = results_.at(record.result).index;
      record.rank = settings_.rank.index;
    }
  }

  const Settings& settings_;
  std::span<const loadgen::BenchmarkSpec> plan_;
  Instant started_ = now();
  MessageBus bus_;
  Epoch redis_;
  loadgen::CostLimiter cost_limiter_;
  std::atomic<std::int64_t> next_id_ = 0;
  std::map<std::int64_t, ResultInfo> results_;
  std::map<std::int64_t, Part> parts_;  // of the results that are open
  bool dismissed_ = false;
};

}  // namespace

RankExit follow(const Settings& settings, std::span<const loadgen::BenchmarkSpec> plan) {
  return Follower(settings, plan).run();
}

}  // namespace tokenpace::distributed
