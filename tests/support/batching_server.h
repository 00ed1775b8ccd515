#pragma once
// An engine with continuous batching, step by step on a simulated clock. It shares no code with the
// model of `plan`, and has much that the model lacks.
#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/random.h"
#include "model/record.h"

namespace tokenpace::engines {

struct EngineSettings {
  double network_ms = 20, step_ms = 15, step_ms_per_reply = 0.5, prefill_ms = 0.15;
  std::int64_t slots = 8;
  double chunk_tokens = 1e9;       // of prefill in one step
  double memory_tokens = 1e9;      // for all that it runs
  double step_ms_per_context = 0;  // for each token that it holds
  bool prefill_first = false;      // a step that reads a prompt gives the others no token
  std::int64_t padding = 1;        // a batch costs as much as the next multiple of this
  double jitter = 0.03, stall_share = 0, stall_ms = 0;
};

struct Load {
  std::int64_t requests = 0;
  double per_second = 0;                              // at random times; or else
  std::int64_t users = 0;                             // who each wait for their reply
  double input = 500, output = 100, spread = 0.5;     // of lognormal lengths
  std::optional<double> input_within, output_within;  // they are then uniform, within that of those
  WallTime from = WallTime(1'800'000'000s);
};

// Each request goes to the replica that has the fewest open.
class BatchingServer {
 public:
  BatchingServer(EngineSettings settings, std::int64_t replicas, std::uint64_t seed)
      : settings_(settings), replicas_(replicas), random_(seed) {}

  std::vector<Record> serve(const Load& load) && {
    load_ = load;
    for (std::int64_t i = 0; i < load.users; ++i) users_ready_at_.insert(0);
    for (double arrival = 0;;) {
      Engine& next = *std::ranges::min_element(replicas_, {}, &Engine::step_ends_at);
      if (load.users > 0) arrival = users_ready_at_.empty() ? HUGE_VAL : *users_ready_at_.begin();
      if (std::ssize(records_) == load.requests) arrival = HUGE_VAL;
      const double at = std::min(arrival, next.step_ends_at);
      if (at == HUGE_VAL) return std::move(records_);
      if (at < arrival) {
        end_step(next, at);
        continue;
      }
      arrive(at);
      if (load.users == 0) arrival -= 1e3 * std::log(1 - random_.uniform()) / load.per_second;
    }
  }

 private:
  struct Sequence {
    std::size_t record = 0;
    double sent_at = 0, delay_ms = 0, tokens = 0, to_read = 0, to_write = 0;
    bool writes = false;  // in this step
  };
  struct Engine {
    std::deque<Sequence> waiting;
    std::vector<Sequence> running;
    double step_ends_at = HUGE_VAL;
  };

  void arrive(double at) {
    const auto length = [&](double median, std::optional<double> within) {
      if (within) return std::round(median + (*within * ((2 * random_.uniform()) - 1)));
      return std::round(
          std::max(median * std::exp(load_.spread * std::clamp(random_.normal(), -2.5, 2.5)), 2.0));
    };
    const auto engine = std::ranges::min_element(replicas_, {}, [](const Engine& each) {
      return each.waiting.size() + each.running.size();
    });
    const double input = length(load_.input, load_.input_within);
    const double output = length(load_.output, load_.output_within);
    const double delay_ms =
        settings_.network_ms + (random_.chance(settings_.stall_share) ? settings_.stall_ms : 0);
    engine->waiting.push_back({records_.size(), at, delay_ms, input + output, input, output});
    Record& record = records_.emplace_back();
    record.id = std::ssize(records_);
    record.target = "replica-" + std::to_string(engine - replicas_.begin());
    record.started_at = load_.from + std::chrono::duration_cast<WallTime::duration>(from_ms(at));
    record.status = Status::ok;
    record.input_tokens = std::llround(input);
    record.output_tokens = std::llround(output);
    if (load_.users > 0) users_ready_at_.erase(users_ready_at_.begin());
    if (engine->step_ends_at == HUGE_VAL) begin_step(*engine, at);
  }

  void begin_step(Engine& engine, double at) {
    double held = 0;
    for (const Sequence& each : engine.running) held += each.tokens;
    for (; !engine.waiting.empty() && std::ssize(engine.running) < settings_.slots;
         engine.waiting.pop_front()) {
      if (held > 0 && held + engine.waiting.front().tokens > settings_.memory_tokens) break;
      held += engine.running.emplace_back(engine.waiting.front()).tokens;
    }
    double ms = settings_.step_ms + (settings_.step_ms_per_context * held);
    double room = settings_.chunk_tokens;
    const bool only_prompts =
        settings_.prefill_first &&
        std::ranges::any_of(engine.running, [](const Sequence& each) { return each.to_read > 0; });
    std::int64_t batch = 0;
    for (Sequence& each : engine.running) {
      const double read = std::min(each.to_read, room);
      room -= read;
      each.to_read -= read;
      each.writes = each.to_read == 0 && (read > 0 || !only_prompts);
      batch += each.writes ? 1 : 0;
      ms += read * settings_.prefill_ms;
    }
    batch += (settings_.padding - (batch % settings_.padding)) % settings_.padding;
    ms += static_cast<double>(batch) * settings_.step_ms_per_reply;
    engine.step_ends_at = engine.running.empty()
                              ? HUGE_VAL
                              : at + (ms * std::exp(settings_.jitter * random_.normal()));
  }

  void end_step(Engine& engine, double at) {
    for (Sequence& each : engine.running) {
      if (!each.writes) continue;
      Record& record = records_[each.record];
      record.total_ms = record.duration_ms = at - each.sent_at + each.delay_ms;
      if (!record.ttft_ms) record.ttft_ms = record.ttfo_ms = record.total_ms;
      if (--each.to_write == 0 && load_.users > 0) users_ready_at_.insert(at + each.delay_ms);
    }
    std::erase_if(engine.running, [](const Sequence& each) { return each.to_write == 0; });
    begin_step(engine, at);
  }

  EngineSettings settings_;
  std::vector<Engine> replicas_;
  Random random_;
  Load load_;
  std::multiset<double> users_ready_at_;
  std::vector<Record> records_;
};

}  // namespace tokenpace::engines
