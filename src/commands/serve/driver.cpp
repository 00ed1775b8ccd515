#include "commands/serve/driver.h"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/allocator.h"
#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "commands/explain/live_traffic.h"
#include "commands/serve/alerter.h"
#include "commands/serve/otlp_setup.h"
#include "commands/serve/setup.h"
#include "results/render/headline.h"

namespace tokenpace::serve {
namespace {

using telemetry::Log;

std::string key_text(const gateway::Key& key) {
  std::string text(name_of(key.settings.priority));
  for (const SpendPeriod period : spend_periods) {
    if (const auto usd = key.settings.spend.of(period))
      text += fmt::format("; {} a {}", format_usd(*usd), name_of(period));
  }
  if (key.settings.routes) text += "; only " + join(*key.settings.routes, ", ");
  return fmt::format("{} ({})", key.name, text);
}

std::vector<results::Fact> facts_of(const gateway::Setup& setup) {
  std::vector<results::Fact> facts;
  for (const auto& [name, route] : setup.routes) {
    std::string text = fmt::format("{} → {}",
                                   name == gateway::default_route
                                       ? (setup.routes.size() > 1 ? "any other model" : "any model")
                                       : name,
                                   join(route.targets, ", "));
    if (route.budget) text += "; budget " + *route.budget;
    if (route.hedge_spend) text += fmt::format("; hedging up to {:g}%", *route.hedge_spend * 100);
    if (!route.regions.empty()) text += "; only in " + join(route.regions, ", ");
    for (const auto& technique : route.techniques)
      text += (technique == route.techniques.front() ? "; " : ", ") + technique->name();
    facts.push_back({"Route", text});
  }
  std::vector<std::string> keys;
  keys.reserve(setup.keys.size());
  for (const gateway::Key& key : setup.keys) keys.push_back(key_text(key));
  facts.push_back(
      {"Keys", keys.empty() ? "none: whoever can reach it may use it" : join(keys, ", ")});
  return facts;
}

void introduce(const gateway::Gateway& gateway, const ServeOptions& options,
               std::vector<results::Fact> facts, Log& log) {
  const std::string& id = options.settings.telemetry.run.id;
  print_result(gateway.url() + "\n");
  if (::isatty(STDERR_FILENO) != 1) {
    log.event(Log::Level::info, "started", "Listening.",
              {{"url", gateway.url()}, {"run", id}, {"seeded_from", gateway.seeds()}});
    return;
  }
  facts.insert(
      facts.begin(),
      {"Base URL", fmt::format("{0}/v1 for OpenAI's SDKs, {0} for Anthropic's", gateway.url())});
  facts.push_back({"Page", "at that address, with Prometheus metrics at /metrics"});
  const std::string kept = options.retention
                               ? "for " + format_duration(*options.retention) + " (--retention)"
                               : "forever";
  facts.push_back({"Stored", fmt::format("as run {}; records are kept {}", id, kept)});
  print_note(results::render_facts(facts, note_style()) + "\n");
}

void reload(gateway::Gateway& gateway, SetupReader& reader, Log& log) {
  try {
    gateway.reload(reader.read());
    reader.note_in_use();
    log.event(Log::Level::info, "reloaded", "New requests follow the new configuration.");
  } catch (const Error& error) {
    log.event(Log::Level::error, "reload_failed",
              fmt::format("{} {} The old configuration stays.", error.what(), error.fix()));
  }
}

}  // namespace

ExitStatus run_serve(ServeOptions& options) {
  if (options.budget) parse_request_budget(checked_label("--budget", *options.budget));
  gateway::GatewaySettings& settings = options.settings;
  settings.telemetry = {.database_path = database_path(options.db),
                        .run = new_run(Source::serve, options.tags),
                        .retention = options.retention,
                        .collector = collector_of(options.otlp),
                        .attributes = settings.telemetry.attributes};
  settings.explain = explain::explain_live_traffic;
  settings.cluster = options.cluster.address();
  if (settings.buffer_limit() < settings.least_buffer_limit())
    throw Error(
        "--max-buffered leaves no room for a request of --max-body.",
        fmt::format("Give at least {}, or lower --max-body.", settings.least_buffer_limit()));
  const auto webhook = webhook_of(options.webhook);
  SetupReader reader(options);
  gateway::Setup setup = reader.read();
  const std::vector<results::Fact> facts = facts_of(setup);
  if (options.check) {
    print_result("The configuration is valid.\n" + results::render_facts(facts, result_style()));
    return ExitStatus::done;
  }
  // Each connection may need one to a target, and a hedge another.
  const std::int64_t files = net::raise_open_file_limit();
  net::reserve_descriptors(std::min(files, 2 * settings.max_connections));
  settings.max_connections =
      std::clamp<std::int64_t>((files - 128) * 2 / 5, 1, settings.max_connections);

  keep_freed_memory();
  catch_server_signals();
  Log log(STDERR_FILENO, options.log);
  gateway::Gateway gateway(settings, std::move(setup), log);
  reader.note_in_use();
  introduce(gateway, options, facts, log);
  Alerter alerter(gateway, settings.telemetry.run, webhook, log);
  while (!interrupted()) {
    if (take_hang_up()) reload(gateway, reader, log);
    gateway.log_health();
    alerter.check();
    std::this_thread::sleep_for(50ms);
  }

  const auto is_time_up = [&options, since = now()] {
    return now() - since >=
           (terminated() ? options.drain_timeout : std::min<Duration>(options.drain_timeout, 2s));
  };
  log.event(Log::Level::info, "draining",
            "No more connections are taken; open requests may finish.");
  gateway.begin_drain();
  alerter.close();
  while (!gateway.drained(20ms) && !is_time_up()) {
  }
  gateway.stop();
  log.event(
      Log::Level::info, "stopped",
      "See its requests with: tokenpace report " + settings.telemetry.run.id,
      {{"run", settings.telemetry.run.id}, {"dropped_records", gateway.totals().dropped_records}});
  return terminated() ? ExitStatus::done : ExitStatus::interrupted;
}

}  // namespace tokenpace::serve
