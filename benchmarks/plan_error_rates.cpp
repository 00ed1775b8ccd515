// How often is `plan` right about simulated engines whose settings it is not told?
#include <fmt/format.h>

#include "commands/plan/plan.h"
#include "support/recordings.h"

namespace tokenpace::engines {
namespace {

constexpr std::int64_t cases = 100, true_requests = 20'000;

struct Case {
  EngineSettings engine;
  Load load;
  std::int64_t replicas = 1;
  double scale = 1, ttft_ms = 0, total_ms = 0;
  double capacity = 0;  // of one replica, in requests a second
};

// Each of the unusual settings is in about a third of them. The model has only the first two.
Case case_from(Random& random) {
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, random.uniform());
  };
  Case made{.engine = {between(5, 80), between(8, 30), between(0.1, 1), between(0.03, 0.3),
                       std::llround(between(2, 32))},
            .load = {.requests = 2'000, .input = between(200, 2'000), .output = between(40, 250)},
            .replicas = std::llround(between(1, 3)),
            .scale = between(2, 6)};
  EngineSettings& engine = made.engine;
  const auto slots = static_cast<double>(engine.slots);
  if (random.chance(0.33)) engine.chunk_tokens = 512;
  if (random.chance(0.33))
    engine.memory_tokens = (made.load.input + made.load.output) * slots * between(0.7, 1.2);
  if (random.chance(0.33)) engine.step_ms_per_context = between(1e-4, 5e-4);
  if (random.chance(0.33)) std::tie(engine.stall_share, engine.stall_ms) = std::pair(0.01, 1'000.0);
  engine.prefill_first = random.chance(0.33);
  if (random.chance(0.33)) engine.padding = 4;

  Load full = made.load;
  full.users = 2 * engine.slots;
  const std::vector<Record> flat_out = BatchingServer(engine, 1, 1).serve(full);
  made.capacity =
      1e3 * static_cast<double>(full.requests) / to_ms(flat_out.back().started_at - full.from);
  made.load.per_second = between(0.25, 0.6) * made.capacity * static_cast<double>(made.replicas);
  full.users = 1;
  const std::vector<Record> alone = BatchingServer(engine, 1, 1).serve(full);
  made.ttft_ms = std::round(between(2, 5) * percentile_among(alone, &Record::ttft_ms, 95));
  made.total_ms = std::round(between(1.8, 3) * percentile_among(alone, &Record::total_ms, 95));
  return made;
}

// What a long run of fresh traffic meets on the engine itself.
class Truth {
 public:
  using Figures = std::array<std::array<double, 2>, 2>;  // first token, whole reply; p50, p95

  explicit Truth(const Case& each) : case_(each) {}

  const Figures& on(std::int64_t replicas) {
    if (known_.contains(replicas)) return known_[replicas];
    Load load = case_.load;
    load.requests = true_requests;
    load.per_second *= case_.scale;
    const std::vector<Record> records = BatchingServer(case_.engine, replicas, 99).serve(load);
    const auto of = [&](std::optional<double> Record::* figure) {
      return std::array{percentile_among(records, figure, 50),
                        percentile_among(records, figure, 95)};
    };
    return known_[replicas] = {of(&Record::ttft_ms), of(&Record::total_ms)};
  }

  std::int64_t replicas_needed() {
    auto replicas = static_cast<std::int64_t>(
        std::ceil(0.9 * case_.scale * case_.load.per_second / case_.capacity));
    while (on(replicas)[0][1] > case_.ttft_ms || on(replicas)[1][1] > case_.total_ms) ++replicas;
    return replicas;
  }

 private:
  const Case& case_;
  std::map<std::int64_t, Figures> known_;
};

struct Tally {
  std::int64_t right = 0, one_off = 0, untold = 0, sure_of_too_few = 0, intervals = 0, covered = 0;

  void add(Truth& truth, const plan::Plan& found) {
    const std::int64_t needed = truth.replicas_needed();
    const plan::Needed said = found.needed().value_or(plan::Needed{});
    right += said.replicas == needed ? 1 : 0;
    one_off += said.replicas && std::abs(*said.replicas - needed) == 1 ? 1 : 0;
    untold += said.replicas ? 0 : 1;
    sure_of_too_few += said.high && *said.high < needed ? 1 : 0;
    for (const plan::Forecast& forecast : std::span(found.targets.front().forecasts)) {
      if (forecast.scenario.replicas < needed || forecast.total_ms.n == 0) continue;
      for (std::size_t i = 0; const int percent : {50, 95}) {
        cover(forecast.ttft_ms.at(percent).interval, truth.on(forecast.scenario.replicas)[0].at(i));
        cover(forecast.total_ms.at(percent).interval,
              truth.on(forecast.scenario.replicas)[1].at(i++));
      }
    }
  }

  void cover(const stats::Interval& interval, double real) {
    ++intervals;
    covered += real >= interval.low.value_or(0) && real <= interval.high.value_or(HUGE_VAL) ? 1 : 0;
  }

  void print(std::string_view title) const {
    fmt::print(
        "{}\n  the right number of replicas in {} of {}; one off in {}; none named in {}\n"
        "  sure of too few in {}\n  90% intervals covered {:.1f}% of {}\n",
        title, right, cases, one_off, untold, sure_of_too_few,
        100 * static_cast<double>(covered) / static_cast<double>(intervals), intervals);
  }
};

int run(std::uint64_t seed) {
  Random random(seed);
  Tally probed;
  Tally unprobed;
  for (std::int64_t i = 0; i < cases; ++i) {
    const Case each = case_from(random);
    Truth truth(each);
    const std::int64_t needed = truth.replicas_needed();
    const plan::Question question{
        .scale = each.scale,
        .replicas = {needed, needed + 1},
        .budget = fmt::format("ttft={}ms,total={}ms", each.ttft_ms, each.total_ms)};
    for (const auto& [tally, users] :
         {std::pair(&probed, 4 * each.engine.slots - 1), {&unprobed, 0}})
      tally->add(
          truth,
          make_plan(question,
                    recording_of(each.engine, each.replicas, each.load, users, random.next()), {}));
  }
  probed.print("With a probe (targets: 90 right, never sure of too few, 85% covered)");
  unprobed.print("From the traffic alone");
  return 10 * probed.right >= 9 * cases && probed.sure_of_too_few + unprobed.sure_of_too_few == 0 &&
                 100 * probed.covered >= 85 * probed.intervals
             ? 0
             : 1;
}

}  // namespace
}  // namespace tokenpace::engines

int main(int count, char** words) {
  return tokenpace::engines::run(count > 1 ? std::stoull(words[1]) : 5);
}
