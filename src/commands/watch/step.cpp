#include "commands/watch/step.h"

#include <utility>

#include "base/units.h"

namespace tokenpace::watch {

Step::Step(ProbeSender& sender, ProbeSender::Options options, std::int64_t its_day,
           double its_set_aside_usd)
    : at(options.wall),
      day(its_day),
      set_aside_usd(its_set_aside_usd),
      calibrating(sender.calibrates_next()),
      epoch_{.wall = at} {
  options.interrupted = [this, interrupted = std::move(options.interrupted)] {
    return given_up_ || interrupted();
  };
  options.on_progress = [this](const llm::CallProgress& progress) {
    const std::scoped_lock lock(mutex_);
    progress_ = progress;
  };
  outcome_ = sender.start(std::move(options));
}

bool Step::wait_for(Duration timeout) const {
  return outcome_.wait_for(timeout) == std::future_status::ready;
}

ProbeSender::Outcome Step::outcome() {
  ProbeSender::Outcome outcome = outcome_.get();
  if (given_up_ && outcome.record && outcome.record->status == Status::cancelled) {
    outcome.record->status = Status::timeout;
    outcome.record->error = "given up after " + format_ms(outcome.record->duration_ms.value_or(0)) +
                            ", to make room for the next probe";
  }
  return outcome;
}

std::optional<results::OpenRequest> Step::open_request() const {
  const std::scoped_lock lock(mutex_);
  if (!progress_ || progress_->over) return std::nullopt;
  // A caller who is still speaking has not begun to wait.
  const Instant instant = std::max(now(), progress_->sent_at);
  return results::OpenRequest{
      .sent_at = epoch_.date(progress_->sent_at),
      .elapsed_ms = to_ms(instant - progress_->sent_at),
      .silent_ms = to_ms(instant - progress_->last_token_at.value_or(progress_->sent_at)),
      .any_token = progress_->last_token_at.has_value(),
      .any_output = progress_->any_output,
      .calibrating = calibrating};
}

}  // namespace tokenpace::watch
