#include "commands/watch/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include <unistd.h>
#include "base/file.h"
#include "base/units.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/keys.h"
#include "commands/common/spend_guard.h"
#include "commands/common/stored_runs.h"
#include "commands/common/typed_command.h"
#include "loadgen/runner/spend.h"
#include "results/render/headline.h"
#include "results/render/wording.h"

namespace tokenpace::watch {
namespace {

constexpr double usual_daily_usd = 1;

std::vector<loadgen::BenchmarkSpec> plan_of(const WatchOptions& options,
                                            const std::vector<OpenTarget>& targets) {
  std::vector<loadgen::BenchmarkSpec> plan = plan_specs(options.bench, targets);
  for (loadgen::BenchmarkSpec& spec : plan) {
    Conditions& conditions = spec.conditions;
    if (conditions.has_tasks()) {
      throw Error(fmt::format("{} holds conversations, and a probe is one request.",
                              conditions.prompts.value_or("")),
                  "Give a file of single prompts.");
    }
    if (std::ranges::count(plan, conditions.target, [](const loadgen::BenchmarkSpec& other) {
          return other.conditions.target;
        }) > 1)
      throw Error("a target is given twice.",
                  "Give each once, or give each a name in tokenpace.toml.");
    // A file is sent over and over, and would otherwise measure the server's cache.
    if (options.bench.cache.empty()) conditions.cache_mode = "cold";
    conditions.every_ms = to_ms(options.settings.every);
    conditions.max_requests.reset();
    conditions.max_duration_ms.reset();
    conditions.seed = options.bench.conditions.seed;
  }
  return plan;
}

// Nothing that runs for days spends without a limit, unless it is told to.
std::string settle_spend(WatchOptions& options, std::vector<loadgen::BenchmarkSpec> plan) {
  WatchSettings& settings = options.settings;
  const auto a_day = std::max<std::int64_t>(Duration(24h) / settings.every, 1);
  for (loadgen::BenchmarkSpec& spec : plan) spec.conditions.max_requests = a_day;
  const std::string_view example = example_price(plan.front().target_state->target.api);
  double usd = 0;
  for (const results::Estimate& estimate : loadgen::estimate_spend(plan, false)) {
    usd += estimate.cost_usd.value_or(0);
    if (!estimate.hosted) continue;
    if (estimate.cost_usd) {
      settings.daily_usd = settings.daily_usd.value_or(usual_daily_usd);
      continue;
    }
    const bool capped = options.bench.max_cost || options.daily_given;
    if (!capped && options.bench.yes) continue;
    throw Error(
        fmt::format("no cap can be kept: the price of {} is unknown, and it would take about {} "
                    "tokens a day.",
                    estimate.target,
                    format_count(std::llround(estimate.input_tokens + estimate.output_tokens))),
        fmt::format("Give --price {}, a price in tokenpace.toml or --prices{}", example,
                    capped ? "." : "; or agree to no cap with --yes."));
  }
  if (usd == 0) {
    if (!settings.daily_usd && !settings.max_usd) return {};
    if (std::ranges::any_of(plan, [](const loadgen::BenchmarkSpec& each) {
          return each.target_state->target.price.has_value();
        }))
      return {};
    throw Error("a cap cannot be kept: no target's price is known.",
                fmt::format("Give --price {}, or leave out the cap.", example));
  }
  std::string text = fmt::format("up to about {} a day", format_usd(usd));
  if (!settings.daily_usd) return text + ", with no daily cap";
  return fmt::format("{}, under a cap of {} (--max-daily-cost){}", text,
                     format_usd(*settings.daily_usd),
                     usd > *settings.daily_usd ? ", which will space the probes out" : "");
}

void introduce(const Watch& watch, const WatchOptions& options, const Conditions& conditions,
               const std::string& spend) {
  const auto say = [](const char* label, const std::string& text) {
    print_note(results::render_facts({{label, text}}, note_style()));
  };
  const std::string& id = watch.stored_run().id;
  print_result(watch.server().url() + "\n");
  say("Page", "at that address, with Prometheus metrics at /metrics");
  if (!net::listens_on_loopback(options.settings.host)) {
    say("Keys", options.settings.access.keys.empty()
                    ? "none: whoever can reach it may read it"
                    : "one is needed, as the page's password or a bearer token");
  }
  say("Probes",
      fmt::format("about every {} to each target: {}", format_duration(options.settings.every),
                  results::describe_requests(conditions)));
  say("Alerts",
      fmt::format(
          "when {} or latency rises by {:g}%; {}",
          conditions.budget ? "the budget " + *conditions.budget + " breaks" : "requests fail",
          options.settings.shift_share * 100,
          options.settings.webhook ? "to the webhook at " + options.settings.webhook->first.url.host
                                   : "only here (see --webhook)"));
  say("Spend", spend);
  say("Stored", fmt::format("as run {}{}; records are kept {}", id,
                            watch.earlier_probes() > 0
                                ? ", continuing after " + count_of(watch.earlier_probes(), "probe")
                                : "",
                            watch.retention() == WatchSettings::for_ever
                                ? "forever"
                                : "for " + format_duration(watch.retention()) + " (--retention)"));
  print_note("\n");
}

// On loopback the keys are not read: they may be a gateway's, whose file this watch shares.
std::vector<std::string> page_keys(const WatchOptions& options) {
  const std::string& host = options.settings.host;
  if (net::listens_on_loopback(host)) return {};
  std::vector<std::string> secrets;
  for (const auto& [name, secret] :
       read_secrets(config::load_config(options.bench.target.config, {.keys = true})))
    secrets.push_back(secret);
  if (!secrets.empty() || options.no_keys) return secrets;
  throw keyless_error(host, "read the page and the metrics");
}

}  // namespace

void print_event(WatchWorld::Kind kind, const std::string& text) {
  using Kind = WatchWorld::Kind;
  const bool alert = kind == Kind::firing || kind == Kind::resolved;
  const results::Style style = alert ? result_style() : note_style();
  const auto place = static_cast<std::size_t>(kind);
  const std::string line =
      style.paint(results::Color::dim, format_time(wall_now()).substr(0, 19) + "Z  ") +
      style.paint(std::array{results::Color::plain, results::Color::yellow, results::Color::red,
                             results::Color::green}
                      .at(place),
                  std::array{"", "warning: ", "ALERT  ", "RESOLVED  "}.at(place)) +
      printable(text) + '\n';
  // A reader that has gone must not end the watch.
  write_all(alert ? STDOUT_FILENO : STDERR_FILENO, line);
}

ExitStatus run_watch(WatchOptions& options) {
  const BenchOptions& bench = options.bench;
  WatchSettings& settings = options.settings;
  if (bench.targets.empty())
    throw Error("watch needs a target.",
                "Give your endpoint, as in tokenpace watch localhost:8080, or try sim/fast.");
  refuse_sweeps(bench, "watch");
  check_together(bench);
  settings.access.keys = page_keys(options);
  settings.tags = parse_tags(bench.tags);
  settings.command = typed_command();
  settings.max_usd = bench.max_cost;
  settings.max_probes = bench.conditions.max_requests;
  settings.duration = bench.duration;
  settings.seed = bench.conditions.seed;
  settings.database_path = database_path(bench.db);
  settings.webhook = webhook_of(options.webhook);
  const auto targets = bench.open_targets();
  const std::vector<loadgen::BenchmarkSpec> plan = plan_of(options, targets);
  const std::string spend = settle_spend(options, plan);

  catch_interrupts();
  const auto sleep_until = [](WallTime until) {
    std::this_thread::sleep_for(std::min<WallTime::duration>(until - wall_now(), 100ms));
  };
  // A restart can raise an alert, and the page's address must still be the first line.
  std::optional<std::vector<std::pair<WatchWorld::Kind, std::string>>> early(std::in_place);
  const auto log_or_hold = [&early](WatchWorld::Kind kind, const std::string& text) {
    if (early) {
      early->emplace_back(kind, text);
    } else {
      print_event(kind, text);
    }
  };
  Watch watch(settings, plan,
              {.now = wall_now,
               .sleep_until = sleep_until,
               .interrupted = interrupted,
               .log = log_or_hold});
  introduce(watch, options, plan.front().conditions, spend);
  for (const auto& [kind, text] : *early) print_event(kind, text);
  early.reset();
  const bool stored = watch.run();
  print_footnote(fmt::format("See it again with: tokenpace report {} --html watch.html",
                             watch.stored_run().id));
  if (interrupted()) return ExitStatus::interrupted;
  return stored && watch.any_succeeded() ? ExitStatus::done : ExitStatus::no_result;
}

}  // namespace tokenpace::watch
