#include "commands/plan/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "commands/plan/replica.h"

namespace tokenpace::plan {
namespace {

struct Replayed : Job {
  double arrived = 0, first_token = 0, ended = 0;
};

// With no noise. A client that waited for a reply waits for the simulated one.
void replay(const ServerModel& model, std::span<const Visit> visits, std::vector<Replayed>& jobs) {
  const auto replica = make_replica(model, assumptions_of(model));
  jobs.assign(visits.size(), {});
  std::vector<Replica::Event> events;
  double at = 0;
  std::int64_t open = 0;
  for (std::size_t sent = 0; sent < visits.size() || open > 0;) {
    double arrival = never;
    if (sent < visits.size() && visits[sent].users > 0) {
      arrival = open < visits[sent].users ? at : never;
    } else if (sent < visits.size()) {
      arrival =
          sent == 0 ? 0 : jobs[sent - 1].arrived + visits[sent].arrived - visits[sent - 1].arrived;
    }
    at = std::min(arrival, replica->next_at());
    if (at == arrival) {
      Replayed& job = jobs[sent];
      const Visit& visit = visits[sent++];
      job.input = visit.input;
      job.output = visit.output;
      job.cached = std::max(visit.input - visit.fresh, 0.0);
      job.arrived = at;
      replica->submit(job, at);
      ++open;
      continue;
    }
    events.clear();
    replica->step(events);
    for (const auto& [job, ended] : events) {
      auto& own = static_cast<Replayed&>(*job);
      (ended ? own.ended : own.first_token) = at;
      open -= ended ? 1 : 0;
    }
  }
}

// The logarithms of one figure in one load, as measured and as replayed.
struct Pairs {
  std::vector<double> real, made;

  void add(double real_ms, double made_ms) {
    real.push_back(std::log(real_ms + 1));
    made.push_back(std::log(made_ms + 1));
  }

  // No one request counts as more than about three times off, so stalls do not bend the fit.
  [[nodiscard]] double distance() const {
    double sum = 0;
    for (std::size_t i = 0; i < real.size(); ++i) sum += std::min(std::abs(real[i] - made[i]), 1.0);
    return real.empty() ? 0 : sum / std::sqrt(static_cast<double>(real.size()));
  }
};

class Search {
 public:
  Search(ServerModel start, std::span<const Timeline> timelines)
      : timelines_(timelines), best_(std::move(start)), misfit_(misfit_of(best_)) {}

  [[nodiscard]] const ServerModel& best() const { return best_; }
  [[nodiscard]] double misfit() const { return misfit_; }

  void run() {
    for (const double step : {1.25, 1.06, 1.015}) {
      adjust_limits();
      if (best_.prefill == Prefill::in_steps) adjust_step_tokens();
      adjust_exponent();
      adjust_times(step);
    }
  }

 private:
  // Clients that wait for replies soon fall out of step with their replay, so there only the
  // distributions are compared.
  double misfit_of(const ServerModel& model) {
    constexpr std::size_t most_replayed = 3'000;
    std::map<std::size_t, std::array<Pairs, 2>> by_load;
    std::set<std::size_t> closed_loops;
    for (const Timeline& timeline : timelines_) {
      for (std::size_t from = 0, to = 0; from < timeline.size(); from = to) {
        // Up to the next that finds the server idle and is of another load.
        do {
          ++to;
        } while (to < timeline.size() &&
                 (timeline[to].load == timeline[to - 1].load || timeline[to].open_on_arrival > 0));
        const auto visits = std::span(timeline).subspan(
            from, std::min(to - from, most_replayed / timelines_.size() + 200));
        replay(model, visits, jobs_);
        for (std::size_t i = 0; const Visit& visit : visits) {
          const Replayed& job = jobs_[i++];
          if (!visit.timed) continue;
          auto& [first, whole] = by_load[visit.load];
          if (visit.streamed)
            first.add(visit.first_token - visit.arrived, job.first_token - job.arrived);
          whole.add(visit.ended - visit.arrived, job.ended - job.arrived);
          if (visit.users > 0) closed_loops.insert(visit.load);
        }
      }
    }
    double misfit = 0;
    for (auto& [load, figures] : by_load) {
      for (Pairs& pairs : figures) {
        if (closed_loops.contains(load)) {
          std::ranges::sort(pairs.real);
          std::ranges::sort(pairs.made);
        }
        misfit += pairs.distance();
      }
    }
    return misfit;
  }

  // The change is kept if it takes that share off the misfit.
  bool attempt(auto change, double gain = 0.005) {
    ServerModel changed = best_;
    change(changed);
    const double misfit = misfit_of(changed);
    if (misfit >= (1 - gain) * misfit_) return false;
    misfit_ = misfit;
    best_ = std::move(changed);
    return true;
  }

  void adjust_times(double step) {
    using Time = double ServerModel::*;
    const auto scale = [&](double by, Time up, Time down = nullptr) {
      return attempt([&](ServerModel& each) {
        each.*up *= by;
        if (down != nullptr) each.*down /= std::pow(by, 0.2);
      });
    };
    bool improved = true;
    for (int round = 0; round < 5 && std::exchange(improved, false); ++round) {
      for (const double by : {step, 1 / step}) {
        improved |= scale(by, &ServerModel::prefill_ms);
        improved |= scale(by, &ServerModel::token_ms);
        improved |= scale(by * by, &ServerModel::fixed_ms);
        improved |= scale(by, &ServerModel::token_ms_per_other);
        improved |= scale(by * by, &ServerModel::fixed_ms, &ServerModel::prefill_ms);
        improved |= scale(by * by, &ServerModel::token_ms_per_other, &ServerModel::token_ms);
        if (best_.prefill_ms_per_prompt > 0) {
          improved |= scale(by, &ServerModel::prefill_ms_per_prompt);
          improved |= scale(by, &ServerModel::prefill_ms, &ServerModel::prefill_ms_per_prompt);
        }
        if (best_.prefill_ms_per_context > 0)
          improved |= scale(by * by * by, &ServerModel::prefill_ms_per_context);
      }
    }
  }

  // The time for a token with the most that ran stays as it is.
  void adjust_exponent() {
    const auto others = static_cast<double>(best_.often_generating - 1);
    if (others < 2) return;
    for (const double exponent : {0.5, 0.75, 1.0, 1.5}) {
      attempt([&](ServerModel& each) {
        each.token_ms_per_other *= std::pow(others, each.batch_exponent - exponent);
        each.batch_exponent = exponent;
      });
    }
  }

  // Smaller steps take more of them, which the time for a prompt's token may have stood in for.
  void adjust_step_tokens() {
    for (const double tokens : {64.0, 128.0, 256.0, 512.0, 1'024.0, 2'048.0, 8'192.0, never}) {
      const auto change = [&](ServerModel& each) {
        const auto steps_ms = [&] {
          return each.token_ms * std::max((each.usual_prompt / each.step_tokens) + 0.5, 1.0);
        };
        const double before_ms = steps_ms();
        each.step_tokens = tokens;
        each.prefill_ms = std::max(each.prefill_ms + ((before_ms - steps_ms()) / each.usual_prompt),
                                   each.prefill_ms / 4);
      };
      attempt(change, 0.02);
    }
  }

  // A reply that is held up on its way seems to overlap with more than it did, so each limit may
  // lie below the most that was seen. It takes a clear gain to believe in a limit at all.
  void adjust_limits() {
    const std::int64_t seen = best_.most_generating;
    if (best_.most_at_once <= seen && !best_.slots) return;
    for (std::int64_t slots = seen + 1;
         slots >= best_.often_generating && 4 * (slots + 1) >= 3 * seen;
         slots -= std::max<std::int64_t>(seen / 32, 1))
      attempt([&](ServerModel& each) { each.slots = slots; }, best_.slots ? 0.01 : 0.1);
    if (best_.most_tokens_held == 0) return;
    for (const double share :
         {1.04, 1.02, 1.0, 0.98, 0.96, 0.93, 0.9, 0.87, 0.84, 0.81, 0.78, 0.74, 0.7, 0.65}) {
      attempt(
          [&](ServerModel& each) {
            each.memory_tokens = share * each.most_tokens_held;
            each.slots = std::max(each.slots.value_or(0), seen);
          },
          best_.memory_tokens ? 0.01 : 0.1);
    }
  }

  std::span<const Timeline> timelines_;
  std::vector<Replayed> jobs_;
  ServerModel best_;
  double misfit_;
};

// With steps, the fixed delay leaves out the one that gives the first token. Of the rest,
// `share_at_work` is the engine's own work.
ServerModel in_steps(ServerModel model, double share_at_work) {
  model.prefill = Prefill::in_steps;
  model.fixed_ms = std::max(model.fixed_ms - model.token_ms, model.token_ms / 10);
  model.prefill_ms_per_prompt = share_at_work * model.fixed_ms;
  model.fixed_ms -= model.prefill_ms_per_prompt;
  // A time of 0 could never be scaled up.
  const double moved_ms =
      std::max((model.prefill_ms_per_prompt / 3) - (model.prefill_ms * model.usual_prompt), 0.0);
  model.prefill_ms += moved_ms / model.usual_prompt;
  model.prefill_ms_per_prompt -= moved_ms;
  model.fixed_ms_per_other = 0;
  return model;
}

}  // namespace

ServerModel calibrated(const ServerModel& rough, std::span<const Timeline> timelines) {
  // Its noise is of no use here, and would be copied for every attempt.
  ServerModel start = rough;
  start.noise.clear();
  Search shared(start, timelines);
  shared.run();
  ServerModel best = shared.best();
  // Steps are the more usual where prompts were seen to hold each other up.
  double to_beat = shared.misfit() * (rough.prefill == Prefill::side_by_side ? 0.85 : 1.1);
  for (const double share_at_work : {0.0, 0.9}) {
    Search batching(in_steps(start, share_at_work), timelines);
    batching.run();
    if (batching.misfit() >= to_beat) continue;
    best = batching.best();
    to_beat = 0.97 * batching.misfit();
  }
  best.noise = rough.noise;
  return best;
}

}  // namespace tokenpace::plan
