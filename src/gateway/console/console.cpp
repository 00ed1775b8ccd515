#include "gateway/console/console.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/lists.h"
#include "base/periodic_task.h"
#include "base/scheduling.h"
#include "base/units.h"
#include "gateway/console/search.h"
#include "results/render/page.h"
#include "results/render/trials.h"

namespace tokenpace::console {
namespace {

using telemetry::GatewayStatus;

telemetry::TenantId tenant_of(const Viewer& viewer) {
  return viewer ? hash_of(*viewer) : telemetry::everyone;
}

std::string message_of(const Error& error) { return error.what() + (" " + error.fix()); }

std::string cause_for(const Viewer& viewer, const Error& error) {
  return viewer ? "the gateway cannot read its store." : error.what();
}

bool is_simulated(const results::RunSummary& summary) {
  return std::ranges::any_of(summary.results,
                             [](const auto& each) { return each.info.conditions.simulated; });
}

// The shortest that reaches back to the viewer's last request.
void choose_range(Address& address, std::optional<WallTime> last_ended_at) {
  const std::int64_t last = history::second_of(last_ended_at.value_or(WallTime::max()));
  for (const auto& [text, length] :
       {std::pair{"1h", 1h}, {"24h", 24h}, {"7d", 168h}, {"30d", 720h}}) {
    address.since = text;
    address.selection.from = std::max<std::int64_t>(address.selection.to - (length / 1s), 0);
    if (last >= address.selection.from) break;
  }
}

// Queues, open requests and health move with everyone's traffic, so a key is shown none of them.
void write_status(JsonWriter& json, GatewayStatus status, const Viewer& viewer) {
  if (viewer) {
    status.routes.clear();
    status.targets.clear();
    status.trials.clear();
    status.agreement.clear();
    std::erase_if(status.spend, [&](const auto& each) { return each.key != viewer; });
  }
  json.field("at", wall_now()).field("key", viewer);
  json.objects("routes", status.routes, [&](const GatewayStatus::Route& route) {
    json.text("route", route.name).field("queued", route.queued);
    json.field("semantic_paused", route.semantic_paused);
  });
  json.objects("targets", status.targets, [&](const GatewayStatus::Target& target) {
    json.text("target", target.name).field("in_flight", target.in_flight);
    json.field("paused", target.paused).field("ejected_at", target.ejected_at);
    json.field("cause", target.ejected ? Value{std::string(target.cause)} : Value{});
  });
  write_trials(json, status.trials);
  write_agreement(json, status.agreement);
  json.objects("limits", status.spend, [&](const telemetry::KeySpend& each) {
    json.text("key", each.key).field("period", each.period);
    json.field("spent_usd", each.spent_usd).field("limit_usd", each.limit_usd);
  });
  json.object_or_null("cluster", status.cluster, [&](const GatewayStatus::Cluster& cluster) {
    json.field("up", cluster.up).field("replicas", cluster.replicas);
  });
}

}  // namespace

Console::Console(const telemetry::TelemetrySettings& settings, telemetry::Telemetry& telemetry,
                 telemetry::Log& log, Sources sources)
    : run_(settings.run),
      retention_(settings.retention),
      telemetry_(telemetry),
      log_(log),
      sources_(std::move(sources)),
      catalog_(settings.database_path),
      indexer_(settings.database_path, run_.id),
      indexing_(periodic_task(3s, std::bind_front(&Console::index, this))),
      pages_(std::bind_front(&Console::answer, this)) {}

// The writer already tells of a store that is away or full.
void Console::index(const std::stop_token& stop) {
  if (!std::exchange(gave_way_, true)) give_way();
  try {
    if (!stop.stop_requested()) indexer_.catch_up(now(), stop);
  } catch (const Error& error) {
    if (error.status() == ExitStatus::no_result || now() < warn_at_) return;
    warn_at_ = now() + 1h;
    log_.event(telemetry::Log::Level::warning, "index_failed", error.what());
  }
}

Console::Reply Console::answer(const Question& question) {
  if (catalog_.hide_keys(question.keyless)) {
    presents_.clear();
    last_requests_.clear();
    findings_.clear();
  }
  return question.path == "/requests.json" ? search(question) : page(question);
}

void Console::refresh_catalog() {
  if (now() < catalog_stale_at_) return;
  catalog_.refresh();
  catalog_stale_at_ = now() + 250ms;
}

Console::Reply Console::search(const Question& question) {
  const auto refusal = [](const std::string& message, int status) {
    return Reply{fmt::format(R"({{"error":{}}})", json_string(message)), status};
  };
  std::optional<std::string> id;
  try {
    id = parse_address(question, wall_now()).id;
  } catch (const Error& error) {
    return refusal(message_of(error), 400);
  }
  if (!id) return refusal("Give the id of a request, a response or a trace, as in ?id=ID.", 400);
  try {
    refresh_catalog();
    return {search_json(catalog_, *id, question.key)};
  } catch (const Error& error) {
    return refusal("The search failed: " + cause_for(question.key, error), 503);
  }
}

const Present& Console::present_for(const Viewer& viewer, const GatewayStatus& status) {
  auto& [present, stale_at] = presents_[viewer];
  if (now() < stale_at) return present;
  const Instant began = now();
  present = read_present(catalog_, scanner_, viewer, run_.id, status);
  // Any request since it was last looked for would be in the present.
  auto& [last_ended_at, look_again_at] = last_requests_[viewer];
  if (!present.last_ended_at && began >= look_again_at) {
    last_ended_at = last_request_of(scanner_, viewer);
    look_again_at = began + std::clamp<Duration>(100 * (now() - began), 1s, 1min);
  }
  present.last_ended_at = last_ended_at = std::max(last_ended_at, present.last_ended_at);
  stale_at = began + std::clamp<Duration>(10 * (now() - began), 500ms, 2s);
  return present;
}

const Findings& Console::findings_at(const Question& question, Address address,
                                     const Present& present) {
  constexpr std::size_t most_kept = 64;
  constexpr std::int64_t records_for_a_seconds_rest = 200'000;
  const std::pair key(question.key, question.query);
  const Instant began = now();
  if (findings_.contains(key) && began < findings_[key].stale_at) return findings_[key].value;
  if (!address.since) choose_range(address, present.last_ended_at);
  Findings findings = findings_for(address, question.key, catalog_, scanner_, sources_.explain);
  const Duration rest =
      std::max<Duration>(std::clamp<Duration>(10 * (now() - began), 500ms, 3s),
                         1s * (findings.records_scanned / records_for_a_seconds_rest));
  std::erase_if(findings_, [&](const auto& each) { return began > each.second.stale_at + 1min; });
  if (findings_.size() >= most_kept)
    findings_.erase(std::ranges::min_element(
        findings_, {}, [](const auto& each) { return each.second.stale_at; }));
  return (findings_[key] = {std::move(findings), began + rest}).value;
}

Alarms Console::alarms_for(const Viewer& viewer, const GatewayStatus& status) {
  Alarms alarms{telemetry_.troubles(status, tenant_of(viewer))};
  if (viewer) return alarms;
  alarms.targets = status.targets;
  for (const results::TrialFinding& trial : status.trials) {
    if (trial.stopped) alarms.findings.push_back(*trial.stopped);
  }
  for (const results::Agreement& each : status.agreement) {
    if (each.paused) alarms.findings.push_back(*each.paused);
  }
  for (auto& other : sources_.other_replicas().value_or(std::vector<telemetry::AlertState>{}))
    append_all(alarms.elsewhere, std::move(other.present));
  return alarms;
}

Console::Reply Console::page(const Question& question) {
  const Viewer& viewer = question.key;
  std::optional<Address> address;
  std::optional<std::string> refusal;
  try {
    address = parse_address(question, wall_now());
  } catch (const Error& error) {
    refusal = message_of(error);
  }
  std::optional<Present> present;
  Findings findings;
  try {
    refresh_catalog();
    present = present_for(viewer, sources_.status());
    if (address) findings = findings_at(question, *address, *present);
  } catch (const Error& error) {
    if (const auto last = findings_.find({viewer, question.query}); last != findings_.end())
      findings = last->second.value;
    findings.warnings.push_back(
        {"store_failed", "The charts are out of date: " + cause_for(viewer, error)});
  }
  const std::int64_t dropped = telemetry_.dropped_records(tenant_of(viewer));
  if (dropped > 0)
    findings.warnings.push_back(
        {"records_dropped",
         fmt::format("The store could not take {}, which the charts therefore lack.",
                     count_of(dropped, "record"))});

  // The command line and its tags are the operator's, and may name other tenants.
  findings.latest.run = viewer ? Run{run_.id, run_.source, run_.started_at} : run_;
  results::Page page = results::page_of(findings.latest, "serve");
  const GatewayStatus status = sources_.status();
  page.headline = live_headline(alarms_for(viewer, status), present, wall_now());
  page.warnings.insert(page.warnings.begin(), findings.warnings.begin(), findings.warnings.end());
  const std::string kept = retention_ ? "for " + format_duration(*retention_) : "for ever";
  page.facts = {{"Gateway", fmt::format("run {}, since {} UTC; its records are kept {}", run_.id,
                                        format_minute(run_.started_at), kept)}};
  page.live.clear();
  JsonWriter json(page.live);
  write_status(json.begin_object(), status, viewer);
  json.field("simulated", findings.simulated || (present && is_simulated(present->summary)));
  json.field("dropped_records", dropped).field("error", refusal);
  json.key("selection").raw(findings.json).end_object();
  const auto render = question.path == "/" ? results::render_page : results::render_page_data;
  return {render(page, findings.latest), refusal ? 400 : 200};
}

}  // namespace tokenpace::console
