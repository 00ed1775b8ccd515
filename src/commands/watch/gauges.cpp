#include "commands/watch/gauges.h"

#include "model/warning_code.h"

namespace tokenpace::watch {

void set_gauges(results::Metrics& metrics, const WatchStatus& status) {
  for (const WatchStatus::Target& watched : status.watched_targets) {
    const results::Metrics::Labels target{{"target", watched.info.conditions.target}};
    set_broken(metrics, watched.info.conditions.target,
               watched.announced == results::Monitor::Announced::budget);
    metrics.set("tokenpace_latency_shifted",
                "1 while the median latency is well above its usual level.", target,
                watched.shifted ? 1 : 0);
    metrics.set("tokenpace_probes_refused", "1 while your own rate limit turns every probe away.",
                target, watched.unmeasured ? 1 : 0);
    if (!watched.last) continue;
    metrics.set("tokenpace_last_probe_timestamp_seconds",
                "When the last probe that has ended began.", target,
                std::chrono::duration<double>(watched.last->started_at.time_since_epoch()).count());
  }
  const auto warns_of = [&](WarningCode code) {
    return has_warning(status.warnings, code) ? 1.0 : 0.0;
  };
  metrics.set("tokenpace_probe_interval_seconds",
              "The mean time between a target's probes, as asked for.", {},
              to_ms(status.every) / 1e3);
  metrics.set("tokenpace_store_failing", "1 while probes cannot be stored.", {},
              warns_of(WarningCode::not_stored));
  metrics.set("tokenpace_webhook_failing", "1 while the last call of the webhook failed.", {},
              warns_of(WarningCode::webhook));
  metrics.set("tokenpace_daily_cap_holding",
              "1 for a day after the daily cap has held a probe back.", {},
              warns_of(WarningCode::daily_cap));
  if (status.today_usd)
    metrics.set("tokenpace_spend_today_usd", "Spent or set aside since midnight, UTC.", {},
                *status.today_usd);
  if (status.daily_usd)
    metrics.set("tokenpace_daily_cap_usd", "The most that a day may cost.", {}, *status.daily_usd);
}

void set_broken(results::Metrics& metrics, const std::string& target, bool broken) {
  metrics.set("tokenpace_budget_broken", "1 while the budget is broken, or requests are failing.",
              {{"target", target}}, broken ? 1 : 0);
}

void count_spend(results::Metrics& metrics, const Target& target, double usd) {
  metrics.add("tokenpace_spend_usd_total", "What probes and calibration have cost, at most.",
              {{"target", target.name}}, usd);
}

void count_dropped(results::Metrics& metrics, double records) {
  metrics.add("tokenpace_records_dropped_total",
              "Records lost because the store could not take them.", {}, records);
}

}  // namespace tokenpace::watch
