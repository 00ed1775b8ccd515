#pragma once
// Checks that the load which was sent is the one that the conditions state.
#include <cstdint>
#include <optional>

#include "model/run.h"
#include "results/summary/observations.h"

namespace tokenpace::results {

// Did most requests meet it, and not a ramp's lighter load or an empty server?
bool reached_full_load(const Conditions& conditions, const Observations& observations);

// The share of the load that was lost to waiting for the user's quota.
double paced_share(const Conditions& conditions, const Observations& observations);
// Was that enough to change the load? Concurrency 1 stays the same load however it pauses.
bool held_back(const Conditions& conditions, const Observations& observations);

// By how many milliseconds each second an open loop's requests grew slower, where they did so all
// through the run: more was arriving than being served.
std::optional<double> backlog_growth(const Conditions& conditions,
                                     const Observations& observations);

// Are an open loop's requests well slower than its first, or ever slower, as when a queue forms?
bool is_queueing(const Conditions& conditions, const Observations& observations);

// Did the generator fall so far behind that the load or the times are not what they seem?
struct ClientStrain {
  double lost_load = 0;  // the share of the virtual users' time spent waiting for the generator
  std::int64_t late_reads = 0;  // requests whose times may be off by a part that shows
  bool overloaded = false;
};
ClientStrain client_strain(const Observations& observations);

}  // namespace tokenpace::results
