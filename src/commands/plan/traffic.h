#pragma once
// Recorded requests, as a plan plays them again and fits a model to them.
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gateway/routing/prefix_index.h"
#include "model/record.h"
#include "model/run.h"

namespace tokenpace::plan {

// A place at which prompts part, or a prompt's end.
struct Mark : routing::PrefixMark {
  bool common = false;  // so many prompts get this far that more traffic would too
};

struct Request {
  double at_ms = 0;  // from the first
  double input = 0, output = 1;
  double thinking = 0;           // the share of its tokens that come before its first output
  std::optional<double> cached;  // as its server reported
  std::vector<Mark> marks;       // none where the record has no hashes
  bool stream = true;
  bool repeat = false;  // of an earlier request, soon enough for a response cache
  bool beside = false;  // it is of another route or model, and only takes up room
  bool hit = false;     // the gateway's cache did answer it
  bool doomed = false;  // it failed in a way that no capacity would mend

  // What it met. The times are from its start, and `sent_ms` is that of the attempt that answered.
  std::size_t target = 0;  // a place in the traffic's targets, where it reached one
  bool reached_target = false, ok = false, cancelled = false, warmup = false;
  double sent_ms = 0, ended_ms = 0;
  std::optional<double> ttft_ms, cost_usd;
};

struct Traffic {
  Conditions conditions;
  std::vector<Request> requests;     // in the order that they were sent
  std::vector<std::string> targets;  // each is one replica
  WallTime began_at;
  std::optional<std::int64_t> users;            // where each waited for its last reply
  std::optional<std::int64_t> max_concurrency;  // at each target, where the gateway queued the rest
  bool affinity = false, hedging = false;

  [[nodiscard]] double span_ms() const;  // with one more gap, so that it can be played in a loop
  [[nodiscard]] double per_second() const;
  [[nodiscard]] double judged() const;  // how many requests are not beside it
};

// What only the whole recording can tell of one request. Request says what each means.
struct Place {
  bool repeat = false, beside = false;
};

// `records` are of generations, in any order. `places` has one for each, or is empty.
Traffic traffic_of(Conditions conditions, std::span<const Record> records,
                   std::span<const Place> places = {});
std::vector<std::string_view> fields_of_traffic();

}  // namespace tokenpace::plan
