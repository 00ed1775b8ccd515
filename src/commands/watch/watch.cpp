#include "commands/watch/watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/digest.h"
#include "base/units.h"
#include "commands/watch/gauges.h"
#include "loadgen/runner/preparation.h"
#include "model/source.h"
#include "model/warning_code.h"
#include "results/alerts/alert.h"

namespace tokenpace::watch {
namespace {

using Kind = WatchWorld::Kind;
constexpr std::int64_t alerts_shown = 50;

std::string run_id_of(const WatchSettings& settings,
                      const std::vector<loadgen::BenchmarkSpec>& specs) {
  if (settings.name) return Digest().add("watch named").add(*settings.name).id();
  std::set<std::string> keys;
  for (const loadgen::BenchmarkSpec& spec : specs) keys.insert(watched_key(spec));
  Digest digest;
  for (const std::string& key : keys) digest.add(key);
  return digest.add(to_json(settings.tags)).id();
}

WallTime::duration on_the_wall(Duration duration) {
  return std::chrono::ceil<WallTime::duration>(duration);
}

std::string probe_line(const Record& record) {
  if (record.status != Status::ok)
    return fmt::format("{}: {}: {}", record.target, name_of(record.status),
                       record.error.value_or(""));
  const char* output = record.leading_silence_ms ? "sound" : "output";
  return fmt::format("{}: first {} {}{}, whole {} {}", record.target,
                     record.ttfo_ms ? output : "token",
                     format_ms(record.ttfo_ms.value_or(record.ttft_ms.value_or(0))),
                     record.tps ? ", " + format_number(*record.tps) + " tokens per second" : "",
                     record.stages ? "turn" : "reply", format_ms(record.total_ms.value_or(0)));
}

}  // namespace

Watch::Watch(WatchSettings settings, const std::vector<loadgen::BenchmarkSpec>& specs,
             WatchWorld world)
    : settings_(std::move(settings)),
      world_(std::move(world)),
      run_{.id = run_id_of(settings_, specs),
           .source = std::string(name_of(Source::watch)),
           .started_at = world_.now(),
           .tags = settings_.tags},
      database_(store::Database::open(settings_.database_path, store::Database::live_patience)),
      spend_{.daily_usd = settings_.daily_usd},
      retention_(WatchSettings::usual_retention),
      random_(settings_.seed ? *settings_.seed : fresh_seed()),
      status_page_(settings_.database_path) {
  database_->check_writable();
  lock_run();
  for (const loadgen::BenchmarkSpec& spec : specs)
    watched_targets_.emplace_back(spec, settings_.shift_share);
  restore();
  publish();
  server_.emplace(settings_.host, settings_.port, settings_.access,
                  results::PageServer::Content{.page = [this] { return status_page_.page(); },
                                               .data = [this] { return status_page_.data(); },
                                               .metrics = [this] { return metrics_.render(); }});
  if (!settings_.webhook) return;
  webhook_.emplace(settings_.webhook->first, settings_.webhook->second);
  if (!unsent_.empty()) {
    // They are among those below.
    unsent_.clear();
    save();
  }
  for (const store::StoredAlert& alert : alerts_) {
    if (alert.pending) webhook_->send(alert.id, alert.json);
  }
}

Watch::~Watch() { halting_ = true; }

bool Watch::busy() const { return std::ranges::any_of(watched_targets_, &WatchedTarget::busy); }

bool Watch::reached_max_probes(const WatchedTarget& watched) const {
  return settings_.max_probes && watched.probes >= settings_.max_probes;
}

void Watch::lock_run() {
  if (database_->try_lock(run_.id)) return;
  throw Error(fmt::format("this watch is already running, as run {}.", run_.id),
              "Stop that one, or give this one a --name of its own.");
}

void Watch::restore() {
  run_ = database_->find(run_.id).value_or(run_);
  run_.command = settings_.command;
  JsonParser parser;
  const Json state = parser.parse(database_->state(run_.id, "watch"));
  from_value(state["next_id"].value(), next_id_);
  from_value(state["day"].value(), spend_.day);
  from_value(state["today_usd"].value(), spend_.today_usd);
  if (std::int64_t ns = 0; from_value(state["retention_ns"].value(), ns)) retention_ = Duration(ns);
  retention_ = settings_.retention.value_or(retention_);
  alerts_ = database_->alerts(run_.id, alerts_shown);
  const bool new_webhook = settings_.webhook && !state["webhook"].is_true();
  const bool new_run = !state;

  // An imported watch has records, but no state.
  const std::vector<ResultInfo> stored = database_->results(run_.id);
  for (const ResultInfo& info : stored) {
    if (const auto last = database_->last_record(run_.id, info.index))
      next_id_ = std::max(next_id_, last->id + 1);
  }
  std::int64_t next_result = stored.empty() ? 0 : stored.back().index + 1;
  const WallTime at = world_.now();
  spend_.advance_to(at);
  for (WatchedTarget& watched : watched_targets_) {
    watched.due = watched.planned_at = at;
    metrics_.introduce(watched.target, watched.monitor.clauses());
    const Json own = parser.parse(database_->state(run_.id, watched.key));
    if (!own) {
      watched.info.index = next_result++;
      continue;
    }
    watched.restore(own);
    earlier_probes_ += watched.position;
    const auto info = std::ranges::find(stored, watched.info.index, &ResultInfo::index);
    if (info != stored.end()) watched.remember(*info);
    // One that is restarted again and again probes no more often for that.
    watched.last = database_->last_record(run_.id, watched.info.index);
    if (watched.last)
      watched.due = std::min(watched.last->started_at, at) + jittered(settings_.every, random_);
  }
  if (new_webhook) resend_open_alerts();
  if (new_run) warn_of_other_watches();
  close_what_was_dropped(stored);
}

void Watch::close_what_was_dropped(const std::vector<ResultInfo>& stored) {
  JsonParser parser;
  for (const std::string& key : database_->state_names(run_.id)) {
    if (key == "watch" || std::ranges::count(watched_targets_, key, &WatchedTarget::key) > 0)
      continue;
    WatchedTargetState dropped{.monitor = results::Monitor(std::nullopt, settings_.shift_share)};
    dropped.restore(parser.parse(database_->state(run_.id, key)));
    const auto info = std::ranges::find(stored, dropped.info.index, &ResultInfo::index);
    const std::optional<results::Alert> alert = dropped.monitor.close(world_.now());
    if (!alert || info == stored.end()) continue;
    announce(info->conditions, *alert, -1 - info->index);
    journal_.set_state(key, dropped.state());
  }
}

// A webhook that is new must not hear of an end without its beginning.
void Watch::resend_open_alerts() {
  JsonParser parser;
  for (const WatchedTarget& watched : watched_targets_) {
    if (watched.monitor.announced() == results::Monitor::Announced::nothing) continue;
    const auto alert =
        std::ranges::find_if(alerts_.rbegin(), alerts_.rend(), [&](const store::StoredAlert& each) {
          return parser.parse(each.json)["message"].text() == watched.message;
        });
    if (alert == alerts_.rend()) continue;
    alert->pending = true;
    journal_.add(*alert);
  }
}

void Watch::warn_of_other_watches() {
  JsonParser parser;
  double usd = 0;
  for (const std::string& text : database_->states_of_other_runs(run_.id, "watch")) {
    const Json other = parser.parse(text);
    if (other["day"].count() == spend_.day) usd += other["today_usd"].amount().value_or(0);
  }
  if (usd == 0 || !settings_.daily_usd) return;
  world_.log(
      Kind::warning,
      fmt::format("This is a new watch, so its daily cap does not count the {} that others have "
                  "spent today. With --name, one watch and its cap carry on through any change.",
                  format_usd(usd)));
}

bool Watch::run() {
  const WallTime end =
      settings_.duration ? world_.now() + on_the_wall(*settings_.duration) : WallTime::max();
  while (true) {
    for (WatchedTarget& watched : watched_targets_) {
      collect(watched);
      count_overdue(watched);
    }
    collect_webhook_results();
    if (database_->replaced()) {
      save();
      publish();
    }
    const WallTime at = world_.now();
    ending_ = ending_ || at >= end || world_.interrupted() ||
              std::ranges::all_of(watched_targets_, [&](const WatchedTarget& watched) {
                return reached_max_probes(watched);
              });
    if (!ending_ && (at >= prune_at_ || at + 2h < prune_at_)) prune(at);
    const WallTime next = ending_ ? at : launch_what_is_due(at);
    if (const auto working = std::ranges::find_if(watched_targets_, &WatchedTarget::busy);
        working != watched_targets_.end()) {
      working->steps.back().wait_for(10ms);
    } else if (ending_) {
      break;
    } else {
      world_.sleep_until(std::min({next, end, prune_at_}));
    }
  }
  if (webhook_) webhook_->finish();
  collect_webhook_results();
  for (WatchedTarget& watched : watched_targets_)
    watched.info.ending = world_.interrupted() ? StopReason::interrupted : StopReason::limit;
  save();
  return !lost_any_ && !has_warning(warnings_, WarningCode::not_stored);
}

// Returns when to look again.
WallTime Watch::launch_what_is_due(WallTime at) {
  spend_.advance_to(at);
  std::vector<WatchedTarget*> idle;
  for (WatchedTarget& watched : watched_targets_) {
    // The clock has been put back.
    if (at < watched.planned_at) watched.due = watched.planned_at = at;
    if (watched.probes + std::ssize(watched.steps) >= settings_.max_probes.value_or(INT64_MAX))
      continue;
    if (watched.due <= at) watched.make_room();
    if (watched.free()) idle.push_back(&watched);
  }
  // The money goes to the one that has waited longest, however much it costs.
  std::ranges::sort(idle, {}, &WatchedTarget::due);
  WallTime next = WallTime::max();
  std::optional<WallTime> held_until;
  for (WatchedTarget* watched : idle) {
    if (watched->due > at) return std::min(next, watched->due);
    const ProbeSender::Need need = watched->sender.need();
    if (watched->busy() && watched->sender.calibrates_next()) continue;
    if (settings_.max_usd && spent_usd_ + need.likely > *settings_.max_usd) {
      if (busy()) break;
      world_.log(Kind::warning, "Stopping, since one more probe could pass --max-cost.");
      ending_ = true;
      break;
    }
    if (settings_.daily_usd && need.likely > *settings_.daily_usd) {
      throw Error(
          fmt::format("a daily cap of {} does not cover one probe of {}, which may cost {}.",
                      format_usd(*settings_.daily_usd), watched->target.name,
                      format_usd(need.likely)),
          "Raise --max-daily-cost, or lower --input-tokens and --output-tokens.");
    }
    const WallTime affordable =
        need.likely > 0 ? held_until.value_or(spend_.when_affordable(need.likely, at)) : at;
    if (affordable <= at) {
      launch(*watched, need, at);
      continue;
    }
    held_until = next = affordable;
    // What is set aside for an open probe mostly comes back.
    if (!busy()) hold(*watched);
  }
  return next;
}

void Watch::hold(WatchedTarget& watched) {
  if (std::exchange(watched.held, true)) return;
  set_warning(code_text(WarningCode::daily_cap),
              fmt::format("The daily cap of {} is holding probes back, so they are "
                          "further apart than --every asks. "
                          "Raise --max-daily-cost, or probe less often.",
                          format_usd(settings_.daily_usd.value_or(0))));
  held_at_ = world_.now();
  publish();
}

void Watch::launch(WatchedTarget& watched, const ProbeSender::Need& need, WallTime at) {
  const double left =
      std::min(spend_.left_usd(), settings_.max_usd.value_or(HUGE_VAL) - spent_usd_);
  const double set_aside = std::min(need.most, left);
  spend_.today_usd += set_aside;
  spent_usd_ += set_aside;
  // Before it is sent, so that no kill -9 can lose the count of it.
  if (set_aside > 0) save();
  if (at > held_at_ + 24h) set_warning(code_text(WarningCode::daily_cap), std::nullopt);
  watched.held = false;

  plan_next_probe(watched, at);
  watched.steps.emplace_back(
      watched.sender,
      ProbeSender::Options{.max_usd = std::isinf(left) ? std::nullopt : std::optional(set_aside),
                           .wall = world_.now(),
                           .interrupted = [this] { return halting_ || world_.interrupted(); },
                           .strict = watched.position == 0,
                           .alone = !watched.busy()},
      spend_.day, set_aside);
}

void Watch::plan_next_probe(WatchedTarget& watched, WallTime at) {
  const std::optional<std::int64_t>& rpm = watched.target.limits.rpm;
  watched.planned_at = at;
  watched.due = at + std::max(jittered(settings_.every, random_),
                              on_the_wall(rpm ? Duration(1min) / *rpm : 0s));
}

void Watch::count_overdue(WatchedTarget& watched) {
  const auto count = [&](const Step& step, results::CountedMisses& counted) {
    const std::optional<results::OpenRequest> request = step.open_request();
    const auto alert = request ? watched.monitor.add_open(*request, counted) : std::nullopt;
    if (!alert) return;
    watched.message = announce(watched.info.conditions, *alert, next_id_++);
    save();
    publish();
  };
  for (Step& step : watched.steps) count(step, step.counted);

  // No probe can be made until the target has been calibrated. Each that falls due while that
  // hangs would have met the same silence.
  const WallTime at = world_.now();
  if (!watched.busy() || watched.can_overlap() || at < watched.due || !watched.hangs()) return;
  results::CountedMisses afresh;
  count(watched.steps.front(), afresh);
  plan_next_probe(watched, at);
}

void Watch::collect(WatchedTarget& watched) {
  while (true) {
    const auto step =
        std::ranges::find_if(watched.steps, [](const Step& each) { return each.wait_for(0s); });
    if (step == watched.steps.end()) return;
    ProbeSender::Outcome outcome = step->outcome();
    watched.sender.settle(outcome, step->set_aside_usd);
    spend_.settle(step->day, step->set_aside_usd, outcome.spent_usd);
    spent_usd_ += outcome.spent_usd - step->set_aside_usd;
    if (watched.target.price) count_spend(metrics_, watched.target, outcome.spent_usd);
    if (outcome.info) watched.adopt(*outcome.info);
    // Only a calibration that has succeeded is followed by its probe at once.
    if (outcome.info && !outcome.record && !outcome.refused) watched.due = step->at;
    if (outcome.record) take(watched, std::move(*outcome.record), step->counted);
    watched.steps.erase(step);
    save();
    publish();
  }
}

void Watch::take(WatchedTarget& watched, Record record, const results::CountedMisses& counted) {
  loadgen::assign(record, watched.info);
  record.id = next_id_++;
  record.position = watched.position++;
  record.round = watched.round;
  ++watched.probes;
  any_succeeded_ = any_succeeded_ || record.status == Status::ok;
  metrics_.observe(record, watched.target, watched.monitor.clauses());
  world_.log(Kind::probe, probe_line(record));
  if (const std::optional<results::Alert> alert = watched.monitor.add(record, counted))
    watched.message = announce(watched.info.conditions, *alert, record.id);
  watched.refusals = record.quota == QuotaHit::rate ? watched.refusals + 1 : 0;
  set_warning("refused:" + watched.key,
              watched.unmeasured() ? std::optional(fmt::format(
                                         "{} is not being measured: your rate limit turns every "
                                         "probe away. Raise the limit, or probe less often.",
                                         watched.target.name))
                                   : std::nullopt);
  watched.note_ended(record, world_.now());
  const bool kept = journal_.add(std::move(record));
  count_dropped(metrics_, kept ? 0 : 1);
  lost_any_ = lost_any_ || !kept;
}

std::string Watch::announce(const Conditions& conditions, const results::Alert& alert,
                            std::int64_t number) {
  const std::string id = fmt::format("{}-{}-{}", run_.id, alert.at.time_since_epoch() / 1s, number);
  std::string message = results::alert_message(alert, conditions);
  world_.log(alert.firing() ? Kind::firing : Kind::resolved, message);
  alerts_.push_back({id, alert.at, results::alert_json(alert, id, run_, conditions),
                     settings_.webhook.has_value()});
  journal_.add(alerts_.back());
  unsent_.push_back(alerts_.back());
  while (std::ssize(alerts_) > alerts_shown && !alerts_.front().pending)
    alerts_.erase(alerts_.begin());
  return message;
}

void Watch::collect_webhook_results() {
  if (!webhook_) return;
  const std::vector<results::Webhook::Attempt> attempts = webhook_->take_attempts();
  for (const auto& [id, last, problem] : attempts) {
    set_warning(
        code_text(WarningCode::webhook),
        problem.empty() ? std::nullopt : std::optional(results::webhook_warning(problem, last)));
    const auto alert = std::ranges::find(alerts_, id, &store::StoredAlert::id);
    if (!last || alert == alerts_.end()) continue;
    alert->pending = false;
    journal_.add(*alert);
  }
  if (attempts.empty()) return;
  save();
  publish();
}

void Watch::prune(WallTime at) {
  prune_at_ = at + on_the_wall(std::clamp<Duration>(retention_ / 10, 100ms, 1h));
  if (retention_ == WatchSettings::for_ever) return;
  try {
    const WallTime before = at - on_the_wall(retention_);
    database_->prune(run_.id, before);
    std::erase_if(alerts_, [&](const store::StoredAlert& alert) {
      return alert.at < before && !alert.pending;
    });
  } catch (const Error& error) {
    world_.log(Kind::warning, std::string("Old records could not be pruned: ") + error.what());
  }
}

// Logs it only when it changes.
void Watch::set_warning(const std::string& code, const std::optional<std::string>& message) {
  if (message && std::ranges::count(warnings_, Warning{code, *message}) > 0) return;
  std::erase_if(warnings_, [&](const Warning& warning) { return warning.code == code; });
  if (!message) return;
  warnings_.push_back({code, *message});
  world_.log(Kind::warning, *message);
}

std::optional<Error> Watch::flush() {
  try {
    if (database_->reopen_if_replaced()) {
      for (const store::StoredAlert& alert : alerts_) journal_.add(alert);
      world_.log(Kind::warning,
                 fmt::format("The store's file was deleted or replaced, with this watch's earlier "
                             "records in it. The run goes on in {}.",
                             settings_.database_path));
    }
    lock_run();  // since its lock goes with a store that is replaced
  } catch (const Error& error) {
    return error;
  }
  return journal_.flush(*database_, run_);
}

void Watch::save() {
  std::string state;
  JsonWriter(state)
      .begin_object()
      .field("next_id", next_id_)
      .field("day", spend_.day)
      .field("today_usd", spend_.today_usd)
      .field("webhook", settings_.webhook.has_value())
      .field("retention_ns", std::int64_t{retention_.count()})
      .end_object();
  journal_.set_state("watch", std::move(state));
  for (const WatchedTarget& watched : watched_targets_) {
    journal_.add(watched.info);
    journal_.set_state(watched.key, watched.state());
  }
  const std::optional<Error> error = flush();
  set_warning(code_text(WarningCode::not_stored),
              error ? std::optional(fmt::format("Probes go on, but are not being stored: {} {}",
                                                error->what(), error->fix()))
                    : std::nullopt);
  // Only now, so that a restart cannot raise again an alert that has already gone out.
  for (const store::StoredAlert& alert : std::exchange(unsent_, {})) {
    if (webhook_) webhook_->send(alert.id, alert.json);
  }
}

void Watch::publish() {
  WatchStatus status{.run = run_,
                     .at = world_.now(),
                     .alerts = alerts_,
                     .daily_usd = settings_.daily_usd,
                     .every = settings_.every,
                     .warnings = warnings_};
  if (retention_ != WatchSettings::for_ever) status.retention = retention_;
  for (const WatchedTarget& watched : watched_targets_) {
    status.watched_targets.push_back({watched.info, watched.monitor.announced(),
                                      watched.monitor.shifted(), watched.message, watched.last,
                                      watched.unmeasured()});
    if (watched.info.conditions.input_price) status.today_usd = spend_.today_usd;
  }
  set_gauges(metrics_, status);
  status_page_.show(std::move(status));
}

}  // namespace tokenpace::watch
