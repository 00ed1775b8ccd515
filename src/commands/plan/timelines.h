#pragma once
// What each measured request met at its server: how long it queued, and what ran beside it.
#include <cstdint>
#include <span>
#include <vector>

namespace tokenpace::plan {

// One request at one server. The times are in milliseconds, on that server's own timeline.
struct Visit {
  double arrived = 0, first_token = 0, ended = 0;
  double input = 0, fresh = 0, output = 1;  // `fresh` tokens were not cached
  bool streamed = false;                    // else its first token was not seen, and is its end
  bool timed = false;                       // it ended well, so its times can be fitted
  std::size_t load = 0;                     // a place among those measured
  std::int64_t users = 0;  // where it was sent because one of that many had had its reply

  double open_on_arrival = 0;

  // These follow from the number of slots.
  double admitted = 0;
  double others_at_first = 0,
         others_meanwhile = 0;  // that ran; the second is a mean over its generation
  double fresh_ahead = 0;       // of others' prefills, that were left when it was admitted
  double fresh_meanwhile = 0;   // of others' prefills during its generation
  bool prefilled_alone = false;
};
using Timeline = std::vector<Visit>;  // in the order of arrival

void admit(Timeline& timeline, std::int64_t slots);

std::int64_t most_open(const Timeline& timeline);
std::int64_t most_generating(const Timeline& timeline);  // so it has at least that many slots
double most_tokens_held(const Timeline& timeline);       // and memory for that many tokens

// The most that were not rare beside one fewer.
std::int64_t often_generating(std::span<const Timeline> timelines);

}  // namespace tokenpace::plan
