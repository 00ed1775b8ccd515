#pragma once
// Prints what happens while `collect` runs, and posts its alerts.
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "commands/collect/activity.h"
#include "results/export/webhook.h"
#include "traces/receiver/receiver.h"

namespace tokenpace::collect {

// Only one thread prints, so a terminal that stalls holds up no request.
class Announcer {
 public:
  explicit Announcer(const std::optional<std::pair<Target, net::Route>>& webhook);

  // These two are for any thread. An exporter repeats its mistake with every batch, so each kind of
  // warning is given once a minute, and one about a setting of the app only once.
  void warn_of(const traces::Refusal& refusal);
  void warn_of(const store::WriterEvent& event);

  void announce(Activity& activity, const traces::Receiver& receiver);
  void finish(Activity& activity, const traces::Receiver& receiver);
  [[nodiscard]] bool any_came() const { return any_came_; }

 private:
  void warn(int kind, std::string message, Duration quiet);
  void print_warnings();

  std::mutex mutex_;
  std::map<int, Instant> quiet_until_;
  std::vector<std::string> warnings_;

  std::optional<results::Webhook> webhook_;
  bool any_came_ = false;
};

}  // namespace tokenpace::collect
