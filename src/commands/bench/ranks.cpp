#include "commands/bench/ranks.h"

#include <fmt/format.h>

#include <thread>

#include "base/units.h"
#include "commands/common/bench_plan.h"
#include "commands/common/console.h"
#include "commands/common/stored_runs.h"
#include "loadgen/distributed/follower.h"
#include "store/writer.h"

namespace tokenpace::bench {
namespace {

void save_undelivered(const BenchOptions& options, std::int64_t rank, distributed::RankExit ended) {
  const Run run = new_run(Source::bench, options.tags);
  const std::int64_t count = std::ssize(ended.records);
  store::Writer writer(run, database_path(options.db), store::Writer::Benchmark{});
  for (const ResultInfo& result : ended.results) writer.add(result);
  writer.add(std::move(ended.records));
  const std::vector<Error> errors = writer.finish();
  if (!errors.empty()) throw Error(errors.front());
  print_note(fmt::format("Rank {} saved {} that may not have reached rank 0 as run {}, on {}.\n",
                         rank, count_of(count, "record"), run.id, distributed::host_name()));
}

}  // namespace

std::optional<distributed::Settings> cluster_settings(const ClusterOptions& cluster,
                                                      const BenchOptions& options) {
  std::optional<redis::ServerAddress> address = cluster.address();
  if (!address) return std::nullopt;
  distributed::Settings settings{.address = std::move(*address),
                                 .rank = distributed::rank_from(system_environment),
                                 .max_cost = options.max_cost,
                                 .interrupted = interrupted,
                                 .say = [](const std::string& line) { print_note(line + "\n"); }};
  if (settings.rank.count > 1 && !options.concurrency.empty() &&
      (!options.rate.empty() || options.trace)) {
    throw Error(
        "ranks cannot share the cap that --concurrency puts on --rate or --trace: a queue for each "
        "would wait longer than one for all.",
        "Leave out --concurrency, or send from one machine.");
  }
  settings.wait = cluster.wait.value_or(settings.wait);
  settings.timeout = cluster.timeout.value_or(settings.timeout);
  return settings;
}

ExitStatus run_follower(const BenchOptions& options, const distributed::Settings& settings) {
  if (options.dry_run) return ExitStatus::done;
  check_together(options);
  const distributed::Rank& rank = settings.rank;
  const std::vector<OpenTarget> targets = options.open_targets();
  const std::vector<loadgen::BenchmarkSpec> plan = plan_specs(options, targets, rank);
  catch_interrupts();
  if (rank.own_output)
    settings.say(fmt::format("This is rank {} of {}. Rank 0 prints the result.", rank.index,
                             count_of(rank.count, "rank")));

  distributed::RankExit ended = distributed::follow(settings, plan);
  const std::optional<Error> error = ended.error;
  const bool joined = ended.joined;
  if (error)
    print_error(Error(fmt::format("rank {} stopped: {}", rank.index, error->what()), error->fix()));
  if (!ended.records.empty()) save_undelivered(options, rank.index, std::move(ended));
  // Once one process fails, mpirun ends the job, and once another exits it kills the rest at once.
  // Neither may cost rank 0 its result.
  if (interrupted() && !rank.own_output) std::this_thread::sleep_for(1s);
  if (interrupted()) return ExitStatus::interrupted;
  return error && (rank.own_output || !joined) ? error->status() : ExitStatus::done;
}

}  // namespace tokenpace::bench
