// The `serve` command.
#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/allocator.h"
#include "base/units.h"
#include "cli/bench_flags.h"
#include "cli/cluster_flags.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/otlp_setup.h"
#include "cli/serve_setup.h"
#include "cli/stored_runs.h"
#include "cli/typed_command.h"

namespace tokenpace::cli {
namespace {

using telemetry::Log;

constexpr const char* serve_examples =
    R"(It prints its address: give that, with /v1 for OpenAI's SDKs, as your base URL.
Logs go to standard error as JSON. SIGHUP reloads, and SIGTERM drains.
A route in tokenpace.toml can add hedge, cache, prompt_cache, keep_warm,
compress, complexity, cascade, output_limit, batch and disaggregate.

Examples:
  tokenpace serve localhost:8080           time every request to your engine
  tokenpace serve openai                   or to a provider
  tokenpace serve gpu1:8000 gpu2:8000 --budget voice
  tokenpace serve --config prod.toml --check)";

struct Flags : ServeFlags {
  std::optional<std::string> db, otlp;
  std::vector<std::string> tags;
  std::optional<Duration> retention = 7 * 24h;
  Duration drain_timeout = 10min;
  Log::Detail log = Log::Detail::failures;
  ClusterFlags cluster;
  bool check = false;
};

std::string describe(const gateway::Setup& setup, const results::Style& style) {
  std::string out;
  for (const auto& [name, route] : setup.routes) {
    std::string text = fmt::format("{} → {}",
                                   name == gateway::default_route
                                       ? (setup.routes.size() > 1 ? "any other model" : "any model")
                                       : name,
                                   join(route.targets, ", "));
    if (route.budget) text += "; budget " + *route.budget;
    if (route.hedge_spend) text += fmt::format("; hedging up to {:g}%", *route.hedge_spend * 100);
    if (!route.regions.empty()) text += "; only in " + join(route.regions, ", ");
    if (const auto tables = config::tables_in_use(route.techniques); !tables.empty())
      text += "; " + join(tables, ", ");
    out += style.paragraph(results::Color::dim, "  Route     ", text);
  }
  std::vector<std::string> keys;
  keys.reserve(setup.keys.size());
  for (const gateway::Key& key : setup.keys)
    keys.push_back(fmt::format("{} ({})", key.name, name_of(key.settings.priority)));
  return out +
         style.paragraph(results::Color::dim, "  Keys      ",
                         keys.empty() ? "none: whoever can reach it may use it" : join(keys, ", "));
}

void introduce(const gateway::Gateway& gateway, const Flags& flags, const std::string& routes,
               Log& log) {
  const std::string& id = flags.settings.telemetry.run.id;
  print_result(gateway.url() + "\n");
  if (::isatty(STDERR_FILENO) != 1) {
    log.event(Log::Level::info, "started", "Listening.",
              {{"url", gateway.url()}, {"run", id}, {"seeded_from", gateway.seeds()}});
    return;
  }
  const results::Style style = note_style();
  const auto line = [&](const char* label, const std::string& text) {
    return style.paragraph(results::Color::dim, fmt::format("  {:<10}", label), text);
  };
  print_note(
      line("Base URL",
           fmt::format("{0}/v1 for OpenAI's SDKs, {0} for Anthropic's", gateway.url())) +
      routes + line("Page", "at that address, with Prometheus metrics at /metrics") +
      line("Stored", fmt::format("as run {}; records are kept {}", id,
                                 flags.retention
                                     ? "for " + format_duration(*flags.retention) + " (--retention)"
                                     : "forever")) +
      "\n");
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

ExitStatus run_serve(Flags& flags) {
  if (flags.budget) parse_request_budget(checked_label("--budget", *flags.budget));
  gateway::GatewaySettings& settings = flags.settings;
  settings.telemetry = {.database_path = database_path(flags.db),
                        .run = {.id = new_run_id(),
                                .source = "serve",
                                .started_at = wall_now(),
                                .tags = parse_tags(flags.tags),
                                .command = typed_command()},
                        .retention = flags.retention,
                        .collector = collector_of(flags.otlp)};
  settings.cluster = flags.cluster.address();
  if (settings.buffer_limit() < settings.least_buffer_limit())
    throw Error(
        "--max-buffered leaves no room for a request of --max-body.",
        fmt::format("Give at least {}, or lower --max-body.", settings.least_buffer_limit()));
  SetupReader reader(flags);
  gateway::Setup setup = reader.read();
  if (flags.check) {
    print_result("The configuration is valid.\n" + describe(setup, result_style()));
    return ExitStatus::done;
  }
  // Each connection may need one to a target, and a hedge another.
  const std::int64_t files = net::raise_open_file_limit();
  net::reserve_descriptors(std::min(files, 2 * settings.max_connections));
  settings.max_connections =
      std::clamp<std::int64_t>((files - 128) * 2 / 5, 1, settings.max_connections);

  keep_freed_memory();
  catch_server_signals();
  Log log(STDERR_FILENO, flags.log);
  const std::string routes = describe(setup, note_style());
  gateway::Gateway gateway(settings, std::move(setup), log);
  reader.note_in_use();
  introduce(gateway, flags, routes, log);
  while (!interrupted()) {
    if (take_hang_up()) reload(gateway, reader, log);
    gateway.log_health();
    std::this_thread::sleep_for(50ms);
  }

  const auto is_time_up = [&flags, since = now()] {
    return now() - since >=
           (terminated() ? flags.drain_timeout : std::min<Duration>(flags.drain_timeout, 2s));
  };
  log.event(Log::Level::info, "draining",
            "No more connections are taken; open requests may finish.");
  gateway.begin_drain();
  while (!gateway.drained(20ms) && !is_time_up()) {
  }
  gateway.stop();
  log.event(
      Log::Level::info, "stopped",
      "See its requests with: tokenpace report " + settings.telemetry.run.id,
      {{"run", settings.telemetry.run.id}, {"dropped_records", gateway.totals().dropped_records}});
  return terminated() ? ExitStatus::done : ExitStatus::interrupted;
}

std::vector<FlagGroup> groups_of(Flags& flags) {
  gateway::GatewaySettings& settings = flags.settings;
  const auto set_retention = [&flags](Text name, Text text) {
    flags.retention.reset();
    if (text != "forever") time_into(flags.retention)(name, text);
  };
  const auto set_log = [&flags](Text name, Text text) {
    constexpr auto names = names_of(Log::Detail{});
    flags.log = *enum_named<Log::Detail>(checked_choice(name, text, {names.begin(), names.end()}));
  };
  FlagGroup target = flags.target.group();
  std::ranges::copy(flags.target.price_flags(), std::back_inserter(target.flags));
  std::vector<FlagGroup> groups{
      {"Options",
       {{"TARGET", "",
         "A target as for bench, or just a provider's name.\nThese serve every model name that has "
         "no route",
         texts_into(flags.targets), true},
        {"--budget", "TEXT", "The budget for routes that have none, such as voice\nor ttft=300ms",
         text_into(flags.budget)},
        {"--listen", "HOST:PORT", "The address to serve on (default 127.0.0.1:4000)",
         address_into(settings.host, settings.port)},
        {"--check", "", "Check the configuration, and serve nothing", switch_on(flags.check)},
        {"--threads", "N", "Worker threads (default 1)", count_into(settings.threads, 1, 256)},
        {"--drain-timeout", "TIME",
         "How long open requests may take to finish after\nSIGTERM (default 10m)",
         time_into(flags.drain_timeout)}}},
      {"Records",
       {database_flag(flags.db),
        {"--retention", "TIME", "How long to keep records (default 7d), or forever", set_retention},
        {"--tag", "KEY=VALUE", "Label the run; may be repeated", texts_into(flags.tags), true},
        {"--otlp", "URL", "Send OpenTelemetry traces here (default:\nOTEL_EXPORTER_OTLP_ENDPOINT)",
         text_into(flags.otlp)},
        {"--log", "WHAT",
         "events; failures, which adds failed requests\n(default); or all, which adds every "
         "request",
         set_log}}},
      {"Clients",
       {{"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate",
         text_into(flags.certificate)},
        {"--tls-key", "FILE", "The certificate's private key", text_into(flags.private_key)},
        {"--no-keys", "", "Accept connections from other machines with no key",
         switch_on(flags.no_keys)},
        {"--allow-host", "NAME", "With no keys, also answer to this host name",
         [&settings](Text /*name*/, Text text) { settings.allowed_hosts.push_back(lower(text)); },
         true},
        {"--max-body", "BYTES", "The largest request, in bytes (default 33554432)",
         count_into(settings.max_body_bytes, 1, 4'000'000'000)},
        {"--max-buffered", "BYTES", "Memory for all open requests and replies (default 1\nGiB)",
         count_into(settings.max_buffered_bytes, 1, 1'000'000'000'000)},
        {"--max-connections", "N", "The most client connections (default 10,000)",
         count_into(settings.max_connections, 1, 1'000'000)},
        {"--client-timeout", "TIME",
         "How long a client may take to send its request\n(default 30s)",
         time_above_zero_into(settings.client_timeout)}}},
      flags.cluster.for_replicas(),
      std::move(target)};
  reword(groups, "--model", "Send this model, whatever clients ask for");
  reword(groups, "--config", "Targets, routes and keys (default ./tokenpace.toml)");
  return groups;
}

}  // namespace

Command serve_command() {
  auto flags = std::make_shared<Flags>();
  return {.name = "serve",
          .summary = "A gateway that times live traffic, and keeps it inside the budget",
          .examples = serve_examples,
          .groups = groups_of(*flags),
          .run = [flags] { return run_serve(*flags); }};
}

}  // namespace tokenpace::cli
