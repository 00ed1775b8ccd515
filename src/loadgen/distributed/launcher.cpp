#include "loadgen/distributed/launcher.h"

#include <fmt/format.h>

#include <array>

#include "base/error.h"
#include "base/hash.h"
#include "base/units.h"

namespace tokenpace::distributed {
namespace {

struct Launcher {
  const char* index;
  const char* count;
  std::string_view job;  // the variables that name it
  bool own_output = false;
};

// mpirun comes before Slurm: inside an allocation, its processes inherit one task's variables.
constexpr std::array<Launcher, 6> launchers{{
    {"TOKENPACE_RANK", "TOKENPACE_RANKS", "", true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
    {"PMI_RANK", "PMI_SIZE", "SLURM_JOB_ID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID SLURM_STEP_ID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_JOB_ID"},
    {"JOB_COMPLETION_INDEX", "TOKENPACE_RANKS", "", true},
}};

std::string job_of(const Launcher& launcher, const Environment& environment) {
  std::string job;
  for (const std::string_view name : split(launcher.job, ' '))
    job += environment(std::string(name)).value_or("") + ".";
  return fmt::format("{:016x}", hash_of(environment("TOKENPACE_JOB").value_or(job)));
}

}  // namespace

Rank rank_from(const Environment& environment) {
  const Launcher* half_known = nullptr;
  for (const Launcher& launcher : launchers) {
    const auto index = environment(launcher.index);
    const auto count = environment(launcher.count);
    if (index && !count && half_known == nullptr) half_known = &launcher;
    if (!index || !count) continue;
    const std::int64_t ranks = parse_count(launcher.count, *count, 1, most_ranks);
    return {.index = parse_count(launcher.index, *index, 0, ranks - 1),
            .count = ranks,
            .job = job_of(launcher, environment),
            .own_output = launcher.own_output};
  }
  if (half_known != nullptr) {
    throw Error(fmt::format("{} gives this process a rank, but nothing says how many there are.",
                            half_known->index),
                fmt::format("Set {} to the number of processes.", half_known->count));
  }
  throw Error("--cluster found no launcher to take a rank from.",
              "Start it with mpirun, srun or a Kubernetes Indexed Job, or set TOKENPACE_RANK (from "
              "0) and TOKENPACE_RANKS for each process.");
}

}  // namespace tokenpace::distributed
