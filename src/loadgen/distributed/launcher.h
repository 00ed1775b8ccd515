#pragma once
// Finds this process's rank in the environment that its launcher set.

#include <cstdint>
#include <string>

#include "base/text.h"

namespace tokenpace::distributed {

constexpr std::int64_t most_ranks = 1'024;

// What a launcher has told this process.
struct Rank {
  std::int64_t index = 0, count = 1;
  std::string job;          // keeps two runs on one Redis apart
  bool own_output = false;  // it is not mixed with the other ranks'
};

// From mpirun, srun, a Kubernetes Indexed Job or the user's own variables. Throws Error.
Rank rank_from(const Environment& environment);

}  // namespace tokenpace::distributed
