#pragma once
// The queue under the name that the batch poller uses.

#include "base/bounded_queue.h"

namespace tokenpace::telemetry {

using base::BoundedQueue;

}  // namespace tokenpace::telemetry
