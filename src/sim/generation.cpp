#include "sim/generation.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenpace::sim {

Generation::Generation(Backend& backend, net::Responder& responder, Job job, Instant received_at,
                       std::uint64_t seed)
    : backend_(backend),
      settings_(backend.settings),
      responder_(responder),
      job_(std::move(job)),
      wire_(job_.format->make(settings_, job_, timings_)),
      random_(seed),
      engine_request_{.on_admitted = [this](Instant at) { admitted(at); }},
      timer_(backend.loop, [this] { step(); }),
      sent_{.id = job_.id,
            .received_at = received_at,
            .speech_end = job_.speech_end,
            .opened_at = job_.opened_at},
      last_token_(job_.speech ? answer_length(job_.speech->chunks(), job_.faults)
                              : job_.output_tokens) {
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

std::string Generation::interrupt(std::string_view reason) {
  if (!begun_) wire_->begin(held_);
  wire_->interrupted(held_, reason);
  return std::move(held_);
}

void Generation::admitted(Instant at) {
  at = std::max(at, sent_.received_at);
  const Engine::Start start = backend_.engine.start(job_.prompt, at);
  const double luck = std::exp(settings_.jitter * random_.normal());
  pace_ = std::exp(settings_.jitter / 4 * random_.normal());
  stalls_ = random_.chance(settings_.stall_share);
  timings_ = {.cached_tokens = start.cached_tokens,
              .queue = at - sent_.received_at,
              .load = start.load,
              .prefill = scaled(settings_.base_delay + start.prefill + job_.reading,
                                luck * backend_.engine.slowness(at))};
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
  const char* events = job_.format->json_lines ? "application/x-ndjson" : "text/event-stream";
  headers.push_back(
      {"Content-Type", std::string(job_.content_type.empty() ? events : job_.content_type)});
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
  const Engine& engine = backend_.engine;
  due_ += scaled(job_.speech ? engine.chunk_time(due_) : engine.token_time(due_), pace_) * steps;
  if (stalls_ && next_token_ >= settings_.stall_after_tokens) {
    stalls_ = false;
    due_ += settings_.stall;
  }
  due_ = engine.after_freeze(due_);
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
  if (holds_back()) {
    held_tokens_ += streamed;
    return more;
  }
  const bool awaits_sound = job_.speech && job_.speech->silence_from(std::ssize(sent_.tokens));
  const Instant at = transmit(held_, logged && (sent_.tokens.empty() || awaits_sound));
  held_.clear();
  if (logged) log_sent(streamed, at);
  return more;
}

void Generation::log_sent(std::int64_t count, Instant at) {
  const std::int64_t before = std::ssize(sent_.tokens);
  sent_.tokens.insert(sent_.tokens.end(), count, at);
  if (!job_.speech || !job_.speech->silence_from(before) ||
      job_.speech->silence_from(before + count))
    return;
  // The player may run dry during the silence, so any of these chunks may be what it waits for.
  Sent::Sound sound{.chunk_left_at = at, .leading_silence = *job_.speech->silence_from(0)};
  for (std::int64_t chunk = 0; const auto silence = job_.speech->silence_from(chunk); ++chunk)
    sound.heard_at = std::max(sound.heard_at, sent_.tokens[chunk] + *silence);
  sent_.sound = sound;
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
  const bool fails = faults.ends_in_error();
  const bool cut = faults.has(Fault::truncate) || faults.has(Fault::reset);
  timings_.decode = due_ - first_due_;
  backend_.engine.leave(engine_request_, due_);
  const bool has_events = job_.stream && job_.content_type.empty();
  if (has_events && fails) {
    wire_->error(held_);
  } else if (job_.stream && !cut && !fails) {
    wire_->ending(held_);
  }
  if (holds_back() && backend_.log != nullptr) log_sent(held_tokens_, now());

  Headers headers = std::move(job_.headers);
  const bool is_json = fails || job_.content_type.empty();
  headers.push_back(
      {"Content-Type", std::string(is_json ? "application/json" : job_.content_type)});
  // Bare audio has no way to report an error but to break off.
  if (faults.has(Fault::reset) || (cut && !job_.stream) || (fails && job_.stream && !has_events)) {
    responder_.hang_up();
  } else if (job_.stream) {
    responder_.chunk(held_);
    responder_.end(faults.has(Fault::close));
  } else if (fails) {
    responder_.respond(500, headers, refusal_body(*job_.format, simulated_failure()));
  } else {
    responder_.respond(200, headers, wire_->whole_reply());
  }
}

}  // namespace tokenpace::sim
