#include "results/alerts/alert.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "model/price.h"
#include "results/render/json_parts.h"
#include "results/render/wording.h"

namespace tokenpace::results {
namespace {

// Slack reads `text` as markup, in which <!channel> would call everyone.
std::string for_chat(std::string_view text) {
  return replaced(replaced(replaced(std::string(text), "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

// The results of traces have a route with no name.
bool names_a_route(const Conditions& conditions) { return !conditions.route.value_or("").empty(); }

std::string alert_subject(const Conditions& conditions, const std::optional<std::string>& tenant) {
  return (names_a_route(conditions) ? "The route " + conditions.route.value_or("")
                                    : conditions.target) +
         (tenant ? " (key " + *tenant + ")" : "") + (conditions.simulated ? " (simulated)" : "");
}

std::string_view ejection_cause(const std::optional<std::string>& cause) {
  if (cause == "silence") return "does not answer";
  return cause == "no_connection" ? "cannot be reached" : "keeps failing";
}

std::string stall_words(const Alert& alert) {
  const std::string time =
      format_duration(std::chrono::floor<std::chrono::seconds>(from_ms(alert.silent_ms)));
  if (alert.probes == 0)
    return fmt::format(
        "went silent: at least {} had nothing for up to {}, and none has succeeded since.",
        count_of(alert.misses, "request"), time);
  return fmt::format("has gone silent: {} {} had nothing for up to {}.",
                     count_of(alert.misses, "open request"), alert.misses == 1 ? "has" : "have",
                     time);
}

std::string spend_message(const Alert& alert, SpendPeriod period, const std::string& key) {
  if (alert.event == AlertEvent::spend_near_limit)
    return fmt::format("The key {} has spent {} of its {} for this {} (UTC).", key,
                       format_usd(alert.spent_usd.value_or(0)),
                       format_usd(alert.limit_usd.value_or(0)), name_of(period));
  return fmt::format("The key {} {}", key,
                     alert.event == AlertEvent::recovered
                         ? fmt::format("is no longer near its limit for the {}.", name_of(period))
                         : "is no longer watched, so its alert is closed.");
}

}  // namespace

std::string alert_message(const Alert& alert, const Conditions& conditions,
                          const std::optional<std::string>& tenant) {
  if (!alert.message.empty()) return alert.message;
  if (alert.period) return spend_message(alert, *alert.period, tenant.value_or(""));
  const std::string who = alert_subject(conditions, tenant);
  const std::string noun = conditions.imported || conditions.route ? noun_of(conditions) : "probe";
  const std::string what =
      alert.metric == Metric::tpot ? "time per token" : "wait for a first output";
  const std::string now = format_ms(alert.now_ms.value_or(0));
  const std::string levels = fmt::format("its median {} is {}, where {} was usual", what, now,
                                         format_ms(alert.usual_ms.value_or(0)));
  const std::string began = fmt::format("It began at {}Z.", format_time(alert.since).substr(0, 19));
  if (alert.event == AlertEvent::stalled)
    return fmt::format("{} {} {}", who, stall_words(alert), began);
  if (alert.event == AlertEvent::target_ejected)
    return fmt::format("The target {} is out: it {}. {}", who, ejection_cause(alert.error), began);
  if (alert.event == AlertEvent::latency_shifted)
    return fmt::format("{} has slowed: {}. {}", who, levels, began);
  if (alert.event == AlertEvent::latency_settled)
    return fmt::format("{} has stayed slower, so a {} of about {} now counts as usual.", who, what,
                       now);
  if (alert.event == AlertEvent::no_longer_watched)
    return fmt::format("{} is no longer watched{}, so its alert is closed.", who,
                       conditions.every_ms ? " with those requests" : "");
  if (alert.event == AlertEvent::recovered) {
    return fmt::format(
        "{} has recovered, {} after it began.{}", who,
        format_duration(std::chrono::ceil<std::chrono::seconds>(alert.at - alert.since)),
        alert.metric ? " It is still slower than it was." : "");
  }
  const Clause clause = alert.clause.value_or(Clause{});
  const std::string tally =
      fmt::format("{} of the last {}", format_count(alert.misses), count_of(alert.probes, noun));
  if (clause.metric == Metric::success) {
    return fmt::format(
        "{} is failing: {} failed{}. {}", who, tally,
        alert.error ? fmt::format(", most recently with: {}", without_full_stop(*alert.error)) : "",
        began);
  }
  return fmt::format("{} has broken the budget {}: {} missed {}, where {:g}% may. {}", who,
                     conditions.budget.value_or(""), tally, describe_limit(clause, conditions),
                     100 - clause.percentile, began);
}

std::string alert_json(const Alert& alert, const std::string& id, const Run& run,
                       const Conditions& conditions, const std::optional<std::string>& tenant) {
  const std::string message = alert_message(alert, conditions, tenant);
  const auto if_broken = [&](Value value) { return alert.clause ? std::move(value) : Value{}; };
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("schema").raw("1").text("id", id).field("event", alert.event);
  json.text("status", alert.firing() ? "firing" : "resolved")
      .field("at", alert.at)
      .field("since", alert.since);
  json.text("run", run.id).key("tags").raw(to_json(run.tags));
  json.field("target", conditions.target.empty() ? Value{} : Value{conditions.target});
  if (names_a_route(conditions)) json.field("route", conditions.route);
  if (tenant) json.text("tenant", *tenant);
  if (alert.period) {
    json.field("period", alert.period).field("spent_usd", alert.spent_usd);
    json.field("limit_usd", alert.limit_usd);
  }
  json.field("model", conditions.model)
      .field("region", conditions.region)
      .field("budget", conditions.budget);
  json.field("clause", if_broken(clause_text(alert.clause.value_or(Clause{}))));
  json.field("probes", if_broken(alert.probes)).field("misses", if_broken(alert.misses));
  json.field("error", alert.error).field("metric", alert.metric);
  json.field("usual_ms", tidy(alert.usual_ms)).field("now_ms", tidy(alert.now_ms));
  json.text("message", message).text("text", for_chat(message)).end_object();
  return out;
}

std::string webhook_warning(const std::string& problem, bool given_up) {
  return fmt::format("The webhook did not take an alert ({}). {}", problem,
                     given_up ? "It is given up: check the URL." : "It will be tried again.");
}

}  // namespace tokenpace::results
