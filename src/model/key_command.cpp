#include "model/key_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/base64.h"
#include "base/error.h"
#include "base/json_span.h"
#include "base/process.h"
#include "base/scheduling.h"

namespace tokenpace::inline model {
namespace {

constexpr std::size_t most_key_bytes = 16'384;
// The clouds' own tools hand out a cached token until it has about five minutes left.
constexpr Duration expiry_margin = 3min;

// In seconds since 1970.
std::optional<double> expiry_of_jwt(std::string_view key) {
  const std::vector<std::string_view> parts = split(key, '.');
  if (parts.size() != 3) return std::nullopt;
  const std::string claims = from_base64(parts[1]).value_or("");
  return scan_object(claims)["exp"].number();
}

bool is_one_word(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7F; });
}

}  // namespace

Duration refresh_interval(std::string_view key, std::optional<Duration> period, WallTime wall) {
  const std::optional<double> expiry = expiry_of_jwt(key);
  if (!expiry) return period.value_or(expiry_margin);
  constexpr double day_ms = 86'400'000;
  const Duration left =
      from_ms(std::clamp((*expiry * 1e3) - to_ms(wall.time_since_epoch()), 0.0, day_ms));
  // A key that seems to have expired already says more about the clock.
  const Duration own = left == 0s ? KeyCommand::least_interval
                                  : std::max({left - expiry_margin, left / 2, Duration(1s)});
  return std::min(own, period.value_or(own));
}

void KeyCommand::start(std::function<void(const std::string&)> on_failure) {
  if (const auto failure = refresh({})) {
    throw Error(*failure,
                "Run it yourself to see why: tokenpace never shows its output. It must print the "
                "key alone, and it gets no shell and no input.");
  }
  thread_ = std::jthread([this, tell = std::move(on_failure)](const std::stop_token& stop) {
    give_way();
    while (true) {
      std::unique_lock lock(mutex_);
      const Instant due = due_;
      wake_.wait_until(lock, stop, due, [this] { return refreshing_; });
      if (stop.stop_requested()) return;
      refreshing_ = true;
      lock.unlock();
      const auto failure = refresh(stop);
      if (failure && tell && !stop.stop_requested()) tell(*failure);
    }
  });
}

std::optional<std::string> KeyCommand::refresh(const std::stop_token& stop) {
  CommandResult result = run_for_output(settings_.words, time_limit, most_key_bytes, stop);
  const std::string text(trim(result.output));
  if (result.failure.empty() && text.empty()) result.failure = "printed nothing";
  if (result.failure.empty() && !is_one_word(text)) result.failure = "printed more than a key";
  const Duration interval = result.failure.empty()
                                ? refresh_interval(text, settings_.period, wall_now())
                                : least_interval;

  const std::scoped_lock lock(mutex_);
  refreshing_ = false;
  due_ = now() + interval;
  if (!result.failure.empty()) {
    // Its arguments may hold a secret. The last key stays, since it may still be good.
    return fmt::format("the api_key_command of {} ({}) {}.", settings_.target,
                       printable(split(settings_.words.front(), ' ').front()), result.failure);
  }
  if (key_ && key_->secrets.front() == text) return std::nullopt;
  ApiKey fresh{.header = settings_.header.empty() ? Header{"Authorization", "Bearer " + text}
                                                  : Header{settings_.header, text},
               .secrets = {text}};
  if (key_) fresh.secrets.push_back(key_->secrets.front());
  key_ = std::make_shared<const ApiKey>(std::move(fresh));
  return std::nullopt;
}

std::shared_ptr<const ApiKey> KeyCommand::key() const {
  const std::scoped_lock lock(mutex_);
  return key_;
}

void KeyCommand::note_refused(const ApiKey& refused) {
  const std::scoped_lock lock(mutex_);
  if (&refused != key_.get() || refreshing_ || now() < next_for_refusal_) return;
  next_for_refusal_ = now() + least_interval;
  refreshing_ = true;
  wake_.notify_one();
}

bool KeyCommand::is_refreshing() const {
  const std::scoped_lock lock(mutex_);
  return refreshing_;
}

}  // namespace tokenpace::inline model
