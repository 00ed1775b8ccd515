#include "gateway/proxy/answer_check.h"

#include <fmt/format.h>

#include <utility>

#include "base/lists.h"

namespace tokenpace::gateway {

void CheckBoard::add(const std::string& of, std::optional<Technique> technique, bool agreed,
                     Instant at) {
  const std::scoped_lock lock(mutex_);
  auto& [tally, test] = entries_.try_emplace(of, Entry{{route_, of}}).first->second;
  tally.add(agreed);
  // The semantic cache has a stricter test of its own, and can resume.
  if (!floor_ || tally.paused || technique == Technique::semantic_cache) return;
  const auto fall = test.add(agreed, *floor_, wall_now());
  if (!fall) return;
  tally.paused = fmt::format(
      "On the route {}, {} is paused: {:.0f} of its last {:.0f} checked answers agreed with {}, "
      "where {:g}% must. A reload resumes it.",
      route_, of, fall->trials - fall->events, fall->trials, reference_, 100 * *floor_);
  technique ? pauses_.techniques.add(*technique) : pauses_.targets.push_back(of);
  pauses_.last_at = at;
  any_paused_ = true;
}

std::optional<CheckBoard::Pauses> CheckBoard::pauses() const {
  if (!any_paused_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return pauses_;
}

std::vector<results::Agreement> CheckBoard::tallies() const {
  const std::scoped_lock lock(mutex_);
  return map_to_vector(entries_, [](const auto& each) { return each.second.tally; });
}

void AnswerCheck::hold(telemetry::RequestEvent&& event, Record&& record) {
  const bool may_be_judged = record.status == Status::ok;
  held_.emplace(std::move(event), std::move(record));
  if (concluded_ || !may_be_judged) release();
}

void AnswerCheck::conclude(std::optional<bool> agreed) {
  if (std::exchange(concluded_, true)) return;
  agreed_ = agreed;
  if (agreed) board_->add(of_, technique_, *agreed, worker_.now());
  release();
}

void AnswerCheck::release() {
  if (!held_) return;
  auto& [event, record] = *held_;
  record.checked = of_;
  record.agreed = agreed_;
  worker_.shared_state().record(std::move(event), std::move(record));
  held_.reset();
}

}  // namespace tokenpace::gateway
