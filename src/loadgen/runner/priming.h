#pragma once
// Warms a target's prompt cache, and takes reference timings, before a measurement.

#include "loadgen/runner/prober.h"
#include "loadgen/runner/requests.h"

namespace tokenpace::loadgen {

// How many full-length, one-token requests a result sends before it is measured, at most.
int priming_requests(const BenchmarkSpec& spec);

// Primes a warm run's prefix, timing it cold and warm on the way. For a run that does not stream,
// finds when a stream would have begun.
void prime(const BenchmarkSpec& spec, RequestMaker& requests, Prober& prober, Probes& found);

}  // namespace tokenpace::loadgen
