#pragma once
// A target's api_key_command: runs it on a thread of its own, so that a short-lived key is always
// at hand and no request waits for one.

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/headers.h"

namespace tokenpace::inline model {

struct ApiKey {
  Header header;
  std::vector<std::string> secrets;  // this key, then the one before it
};

// How long a key that was fetched at `wall` is used before the command runs again.
Duration refresh_interval(std::string_view key, std::optional<Duration> period, WallTime wall);

// Any thread may call it, once it has started.
class KeyCommand {
 public:
  static constexpr Duration time_limit = 30s;
  static constexpr Duration least_interval = 5s;  // after a failure, and between runs for a 401

  struct Settings {
    std::string target;  // its name, for messages
    std::vector<std::string> words;
    std::optional<Duration> period;
    std::string header;  // empty for a bearer token
  };
  // Runs nothing, so that reading a configuration never does.
  explicit KeyCommand(Settings settings) : settings_(std::move(settings)) {}

  // Waits for the first key, or throws Error. `on_failure` is told of each later run that fails.
  void start(std::function<void(const std::string&)> on_failure = nullptr);

  [[nodiscard]] std::shared_ptr<const ApiKey> key() const;  // null until it has started
  // The target answered this key with a 401. It does not wait for the command.
  void note_refused(const ApiKey& refused);
  [[nodiscard]] bool is_refreshing() const;

 private:
  std::optional<std::string> refresh(const std::stop_token& stop);  // gives any failure

  Settings settings_;
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::shared_ptr<const ApiKey> key_;
  Instant due_, next_for_refusal_;
  bool refreshing_ = false;
  std::jthread thread_;
};

}  // namespace tokenpace::inline model
