#pragma once
// The note by which a stored sweep tells that it stopped early. Each point is saved
// with one as it starts, so that it is there even if the run is killed, and loses it to the next.
#include <span>

#include "model/run.h"

namespace tokenpace::results {

// Of one run's results, in order. A file that was written as its run went on keeps every note.
void drop_outdated_unrun_points(std::span<ResultInfo> results);

}  // namespace tokenpace::results
