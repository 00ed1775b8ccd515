// Runs the proxy through simulated faults, a million unless a count is given, and fails on the
// first broken promise.

#include <fmt/format.h>

#include <iostream>

#include "support/fault_simulation.h"

int main(int argc, char** argv) {
  using namespace tokenpace;
  const std::int64_t wanted = argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 1'000'000;
  const Instant began = now();
  simulated::FaultCounts counts;
  std::uint64_t seed = 0;
  try {
    while (counts.faults < wanted) simulated::FaultRun(++seed, counts).run(200);
  } catch (const std::exception& broken) {
    std::cerr << "Seed " << seed << " breaks a promise: " << broken.what() << "\n";
    return 1;
  }
  std::cout << fmt::format("{} simulated faults in {} requests and {} configurations, in {} s.\n",
                           counts.faults, counts.requests, seed, (now() - began) / 1s);
  for (const auto* table : {&counts.by_kind, &counts.outcomes}) {
    std::cout << (table == &counts.by_kind ? "\nFaults\n" : "\nRecords\n");
    for (const auto& [name, count] : *table) std::cout << fmt::format("  {:22}{:8}\n", name, count);
  }
}
