#pragma once

// The gateway's page: the present, and the history of every gateway that shares its store.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "gateway/console/findings.h"
#include "gateway/console/live_headline.h"
#include "gateway/telemetry/telemetry.h"
#include "results/history/indexer.h"

namespace tokenpace::console {

class Console {
 public:
  // They are called on the console's own thread.
  struct Sources {
    std::function<telemetry::GatewayStatus()> status;
    std::function<std::optional<std::vector<telemetry::AlertState>>()> other_replicas;
    Explain explain;
  };

  static bool serves(std::string_view path) {
    return is_one_of(path, {"/", "/data.json", "/requests.json"});
  }

  Console(const telemetry::TelemetrySettings& settings, telemetry::Telemetry& telemetry,
          telemetry::Log& log, Sources sources);

  // From any thread. `answer` is called on the console's own.
  void ask(results::LivePages::Question question, results::LivePages::Answer answer) {
    pages_.ask(std::move(question), std::move(answer));
  }

 private:
  using Question = results::LivePages::Question;
  using Reply = results::LivePages::Reply;
  template <class T>
  struct Cached {
    T value;
    Instant stale_at;
  };

  void index(const std::stop_token& stop);
  Reply answer(const Question& question);
  Reply search(const Question& question);
  Reply page(const Question& question);
  void refresh_catalog();
  const Present& present_for(const Viewer& viewer, const telemetry::GatewayStatus& status);
  const Findings& findings_at(const Question& question, Address address, const Present& present);
  [[nodiscard]] Alarms alarms_for(const Viewer& viewer, const telemetry::GatewayStatus& status);

  Run run_;
  std::optional<Duration> retention_;
  telemetry::Telemetry& telemetry_;
  telemetry::Log& log_;
  Sources sources_;

  history::Catalog catalog_;
  history::Scanner scanner_{catalog_};
  Instant catalog_stale_at_;
  std::map<Viewer, Cached<Present>> presents_;
  std::map<Viewer, Cached<std::optional<WallTime>>> last_requests_;
  std::map<std::pair<Viewer, std::string>, Cached<Findings>> findings_;  // by query

  history::Indexer indexer_;
  bool gave_way_ = false;
  Instant warn_at_;  // of its failures
  std::jthread indexing_;
  results::LivePages pages_;
};

}  // namespace tokenpace::console
