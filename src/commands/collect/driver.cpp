#include "commands/collect/driver.h"

#include <fmt/format.h>

#include <thread>

#include "base/allocator.h"
#include "base/shell.h"
#include "base/units.h"
#include "commands/collect/announcer.h"
#include "commands/common/console.h"
#include "commands/common/keys.h"
#include "commands/common/stored_runs.h"
#include "commands/common/targets.h"
#include "commands/report/driver.h"

namespace tokenpace::collect {
namespace {

using WebhookAddress = std::optional<std::pair<Target, net::Route>>;

void settle_access(CollectOptions& options) {
  ListenSettings& listen = options.listen;
  const config::Config config = config::load_config(options.config, {.keys = true});
  for (const auto& [name, secret] : read_secrets(config))
    listen.keys.push_back({name, secret, config.keys.at(name)});
  if (listen.keys.empty() && !options.no_keys && !net::listens_on_loopback(listen.host))
    throw keyless_error(listen.host, "send traces and read the page");
  listen.tls = tls_of(options.certificate, options.private_key);
}

void introduce(const std::string& url, const CollectOptions& options, const Run& run,
               const WebhookAddress& webhook) {
  print_result(url + "\n");
  const bool everywhere = is_one_of(options.listen.host, {"0.0.0.0", "::"});
  std::string settings = fmt::format(
      "Set these for your app, and run it:\n"
      "  export OTEL_EXPORTER_OTLP_ENDPOINT={}\n"
      "  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n",
      everywhere ? url.substr(0, url.find('/') + 2) + "HOST" + url.substr(url.rfind(':')) : url);
  if (!options.listen.keys.empty())
    settings += "  export OTEL_EXPORTER_OTLP_HEADERS=x-api-key=KEY\n";
  const std::vector<results::Fact> facts{
      {"Page", "at that address, with Prometheus metrics at /metrics"},
      {"Alerts", fmt::format("when {}; {}",
                             options.budget ? "a kind of task breaks the budget " + *options.budget
                                            : "tasks fail (see --budget)",
                             webhook ? "to the webhook at " + webhook->first.url.host
                                     : "only here (see --webhook)")},
      {"Stored", fmt::format("as run {}; records are kept {}", run.id,
                             options.retention
                                 ? "for " + format_duration(*options.retention) + " (--retention)"
                                 : "forever")}};
  print_note(results::render_facts(facts, note_style()) + "\n" + settings + "\n");
}

// Until it is interrupted. Returns whether any span was stored.
bool receive(const CollectOptions& options, const Run& run, const WebhookAddress& webhook) {
  const std::string path = database_path(options.db);
  Announcer announcer(webhook);
  const auto warn = [&announcer](const auto& problem) { announcer.warn_of(problem); };
  store::Writer writer(run, path,
                       store::Writer::LiveTraffic{.retention = options.retention, .report = warn});
  Activity activity(run);
  traces::Receiver receiver(
      {.attributes = options.attributes,
       .table = {.budget = options.budget},
       .on_changes = [&activity](const auto& changes) { activity.add(changes, now()); },
       .on_refusal = warn},
      writer);
  LiveStatus status({path, run, options.retention}, activity, receiver);
  Server server(options.listen, receiver, status, warn);
  introduce(server.url(), options, run, webhook);
  while (!interrupted()) {
    announcer.announce(activity, receiver);
    std::this_thread::sleep_for(50ms);
  }
  server.drain(terminated() ? 10s : 2s);
  receiver.stop();
  writer.end_results(StopReason::limit);
  writer.finish();
  announcer.finish(activity, receiver);
  return announcer.any_came();
}

}  // namespace

ExitStatus run_collect(CollectOptions& options) {
  if (options.budget) parse_budget(checked_label("--budget", *options.budget));
  const Run run = new_run(Source::collect, options.tags);
  const WebhookAddress webhook = webhook_of(options.webhook);
  settle_access(options);
  net::raise_open_file_limit();
  keep_freed_memory();
  catch_interrupts();
  if (!receive(options, run, webhook)) {
    print_footnote("No trace came, so nothing is stored.");
  } else {
    // Whatever sent SIGTERM will not wait while days of traces are read.
    report::ReportOptions summary{.runs = {run.id}, .db = options.db};
    if (!terminated()) report::run_report(summary);
    print_footnote(fmt::format(
        "See where the time goes: tokenpace explain --run {}{}", run.id,
        options.db ? " --db " + shell_quoted(store::name_of_location(*options.db)) : ""));
  }
  return terminated() ? ExitStatus::done : ExitStatus::interrupted;
}

}  // namespace tokenpace::collect
