#include "sim/generation.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenpace::sim {

Generation::Generation(const Backend& backend, net::Responder& responder, Job job,
                       Instant received_at, std::uint64_t seed)
    : backend_(backend),
      settings_(backend.settings),
      responder_(responder),
      job_(std::move(job)),
      wire_(job_.format->make(settings_, job_, timings_)),
      random_(seed),
      engine_request_{.on_admitted = [this](Instant at) { admitted(at); }},
      timer_(backend.loop, [this] { step(); }),
      sent_{.id = job_.id, .received_at = received_at},
      last_token_(job_.output_tokens) {
  const Faults& faults = job_.faults;
  if (faults.has(Fault::error_midway) || faults.has(Fault::truncate) || faults.has(Fault::reset)) {
    last_token_ = (last_token_ + 1) / 2;
  }
  if (faults.has(Fault::error_first)) last_token_ = 0;
}

Generation::~Generation() {
  backend_.engine.leave(engine_request_, now());
  if (backend_.log != nullptr) backend_.log->add(sent_);
}

bool Generation::join_queue() {
  return job_.faults.has(Fault::hang) || backend_.engine.join(engine_request_, sent_.received_at);
}

void Generation::admitted(Instant at) {
  at = std::max(at, sent_.received_at);
  const Engine::Start start = backend_.engine.start(job_.prompt, at);
  const double luck = std::exp(settings_.jitter * random_.normal());
  pace_ = std::exp(settings_.jitter / 4 * random_.normal());
  stalls_ = random_.chance(settings_.stall_share);
  timings_ = {
      .cached_tokens = start.cached_tokens,
      .queue = at - sent_.received_at,
      .load = start.load,
      .prefill = scaled(settings_.base_delay + start.prefill, luck * backend_.engine.slowness(at))};
  first_due_ = due_ = at + start.load + timings_.prefill;
  job_.prompt.forget_blocks();
  timer_.set(at + settings_.round_trip);
}

void Generation::step() {
  if (!std::exchange(begun_, true)) {
    begin_reply();
    plan_next_event();
  } else if (!send_due_events()) {
    finish();
    return;
  }
  timer_.set(due_ + settings_.round_trip);
}

// The role goes out at once, long before the first token, as many real servers send it.
void Generation::begin_reply() {
  if (!job_.stream) return;
  Headers headers = std::move(job_.headers);
  headers.push_back(
      {"Content-Type", job_.format->json_lines ? "application/x-ndjson" : "text/event-stream"});
  headers.push_back({"Cache-Control", "no-cache"});
  responder_.head(200, headers);
  wire_->begin(held_);
  if (!holds_back()) transmit(std::exchange(held_, {}));
}

bool Generation::next_is_hidden() const {
  return next_token_ < job_.reasoning_tokens && settings_.reasoning_style == ReasoningStyle::hidden;
}

std::int64_t Generation::tokens_in_next_event() const {
  const bool reasoning = next_token_ < job_.reasoning_tokens;
  const std::int64_t left =
      (reasoning ? std::min(job_.reasoning_tokens, last_token_) : last_token_) - next_token_;
  return next_is_hidden() ? left : std::min(settings_.tokens_per_event, left);
}

// An event leaves when the last of its tokens is ready.
void Generation::plan_next_event() {
  const std::int64_t count = tokens_in_next_event();
  const std::int64_t steps = next_token_ == 0 ? std::max<std::int64_t>(count - 1, 0) : count;
  due_ += scaled(backend_.engine.token_time(due_), pace_) * steps;
  if (stalls_ && next_token_ >= settings_.stall_after_tokens) {
    stalls_ = false;
    due_ += settings_.stall;
  }
  due_ = backend_.engine.after_freeze(due_);
}

// A simulator that has fallen behind catches up by putting the overdue events in one write.
bool Generation::send_due_events() {
  constexpr std::size_t largest_write = 65'536;
  const Instant overdue = now() - settings_.round_trip;
  std::int64_t streamed = 0;
  bool more = true;
  do {
    const std::int64_t count = tokens_in_next_event();
    if (count > 0 && !next_is_hidden()) {
      if (job_.stream) wire_->tokens(held_, next_token_, count);
      streamed += count;
    }
    next_token_ += count;
    more = next_token_ < last_token_;
    if (more) plan_next_event();
  } while (more && due_ <= overdue && held_.size() < largest_write);

  const bool logged = backend_.log != nullptr && streamed > 0;
  Instant at;
  if (!holds_back()) {
    at = transmit(held_, logged && sent_.tokens.empty());
    held_.clear();
  }
  if (logged) sent_.tokens.insert(sent_.tokens.end(), streamed, at);
  return more;
}

Instant Generation::transmit(std::string_view bytes, bool stamped) {
  constexpr std::size_t piece = 7;
  while (job_.faults.has(Fault::split) && bytes.size() > piece) {
    responder_.chunk(bytes.substr(0, piece));
    responder_.flush(false);
    bytes.remove_prefix(piece);
  }
  responder_.chunk(bytes);
  return responder_.flush(stamped);
}

void Generation::finish() {
  const Faults& faults = job_.faults;
  const bool fails = faults.has(Fault::error_first) || faults.has(Fault::error_midway);
  const bool cut = faults.has(Fault::truncate) || faults.has(Fault::reset);
  timings_.decode = due_ - first_due_;
  backend_.engine.leave(engine_request_, due_);
  if (job_.stream && fails) {
    wire_->error(held_);
  } else if (job_.stream && !cut) {
    wire_->ending(held_);
  }
  if (holds_back()) std::ranges::fill(sent_.tokens, now());

  Headers json = std::move(job_.headers);
  json.push_back({"Content-Type", "application/json"});
  if (faults.has(Fault::reset) || (cut && !job_.stream)) {
    responder_.hang_up();
  } else if (job_.stream) {
    responder_.chunk(held_);
    responder_.end(faults.has(Fault::close));
  } else if (fails) {
    responder_.respond(500, json, refusal_body(*job_.format, simulated_failure()));
  } else {
    responder_.respond(200, json, wire_->whole_reply());
  }
}

}  // namespace tokenpace::sim
