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
  loadgen::BenchmarkSpec measurement;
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
        purse_(loadgen::share_of_cost(settings.max_cost, settings.rank.count)) {}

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
    for (const MessageBus::Letter& letter : bus_.receive(report_interval))
      obey(order_in(letter.text));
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

  void obey(const RankCommand& order) {
    dismissed_ = dismissed_ || order.verb == CommandKind::leave;
    if (order.verb == CommandKind::prepare) prepare_for(order);
    if (order.verb == CommandKind::close) parts_.erase(order.result);
    const auto found = parts_.find(order.result);
    if (found == parts_.end()) return;
    Part& part = found->second;
    if (order.verb == CommandKind::connect && part.requests) {
      part.load.emplace(loadgen::load_plan(part.measurement, part.call, *part.requests),
                        loadgen::SharedLimits{part.measurement.subject->pacer, purse_, next_id_});
      part.connecting = true;
    }
    if (!part.load) return;
    if (order.verb == CommandKind::start) {
      part.load->join_round(order.tasks,
                            part.call.epoch.instant + (order.at - part.call.epoch.wall));
      part.sending = true;
    }
    if (order.verb == CommandKind::end_round) part.load->end_round();
    if (order.verb == CommandKind::cancel) part.load->cancel();
  }

  [[nodiscard]] loadgen::BenchmarkSpec measurement_for(const RankCommand& order) const {
    Conditions conditions = conditions_in(JsonParser().parse(order.conditions));
    loadgen::BenchmarkSpec measurement =
        plan_[static_cast<std::size_t>(conditions.series) % plan_.size()];
    conditions.region = measurement.conditions.region;
    conditions.threads = measurement.conditions.threads;
    conditions.proxy = measurement.conditions.proxy;
    measurement.conditions = conditions;
    measurement.reasoning_allowance = conditions.reasoning_allowance;
    measurement.times_priming = false;
    measurement.prefix = order.prefix;
    measurement.schedule = order.schedule;
    measurement.subject->prompts_used = order.prompts_used;
    return measurement;
  }

  void prepare_for(const RankCommand& order) {
    Part& part = parts_[order.result];
    part.measurement = measurement_for(order);
    part.call = loadgen::call_settings_for(part.measurement);
    part.call.epoch = {redis_.instant, redis_.wall + std::chrono::microseconds(order.ahead_us)};
    loadgen::Prober prober(*part.measurement.subject, purse_, part.call,
                           [this] { return settings_.interrupted() || alone(); });
    ResultInfo& info = results_[order.result] = {.index = order.result};
    std::optional<Record> failure =
        loadgen::prepare(part.measurement, prober, purse_.limited(), info, part.requests);
    if (prober.stopped() == StopReason::interrupted) return;
    Report report{.topic = Topic::prepared,
                  .result = order.result,
                  .model = info.conditions.model,
                  .region = info.conditions.region,
                  .spent_usd = info.probes.spent_usd,
                  .harvest = {.ending = prober.stopped()}};
    if (failure) loadgen::assign(report.harvest.records.emplace_back(*failure), info);
    send(report);
  }

  void report_on(std::int64_t result, Part& part, Duration patience = {}) {
    if (!part.load) return;
    if (part.connecting && part.load->connected()) {
      part.connecting = false;
      send({.topic = Topic::connected, .result = result});
    }
    if (!part.sending) return;
    Report report{
        .topic = Topic::harvest, .result = result, .harvest = part.load->harvest(patience)};
    part.sending = !report.harvest.at_rest;
    for (Record& record : report.harvest.records) {
      loadgen::assign(record, results_.at(result));
      loadgen::keep_timeline(record, part.slowest);
      if (!record.warmup) part.slowest.add(record);
    }
    send(report);
  }

  void collect_undelivered(RankExit& departure) {
    for (const std::string& text : bus_.hang_up(0))
      std::ranges::move(report_in(text).harvest.records, std::back_inserter(departure.records));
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
  loadgen::CostLimiter purse_;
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
