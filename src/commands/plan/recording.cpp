#include "commands/plan/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/hash.h"
#include "base/lists.h"
#include "base/units.h"
#include "model/technique.h"

namespace tokenpace::plan {
namespace {

constexpr Duration cache_lifetime = 1h;

struct Sent {
  WallTime at;
  const StoredRun* run = nullptr;
  store::RecordKey key;
  std::uint64_t hash = 0;  // where it succeeded and has one
  std::string_view target;
  bool beside = false;
};

// The requests of one result, or of all the results that one model has on a gateway's route.
struct Load {
  Conditions conditions;
  std::vector<Sent> sent;
};

void add_sent(std::vector<Sent>& sent, const StoredRun& run, const ResultInfo& result) {
  const auto add = [&](const Record& record) {
    const bool has_an_answer = record.status == Status::ok && record.request_hash;
    sent.push_back({record.started_at,
                    &run,
                    {result.index, record.id},
                    has_an_answer ? hash_of(*record.request_hash) : 0,
                    result.conditions.target});
  };
  run.store->for_each_record(run.run.id, result.index, add,
                             {.only = {"id", "started_at", "status", "request_hash"}});
}

bool can_be_played(const Conditions& conditions) {
  return conditions.generates() && !conditions.undated && !conditions.sampled &&
         !is_a_subrequest(conditions) && conditions.purpose != Purpose::direct;
}

// The first load takes over those requests of the other routes and models.
void add_what_shares_its_targets(std::vector<Load>& loads) {
  std::vector<Sent>& own = loads.front().sent;
  std::set<std::string_view> targets;
  for (const Sent& each : own) targets.insert(each.target);
  for (Load& load : std::span(loads).subspan(1)) {
    if (!load.conditions.route) continue;
    const auto shared = std::ranges::partition(
        load.sent, [&](const Sent& each) { return !targets.contains(each.target); });
    for (const Sent& each : shared) own.emplace_back(each).beside = true;
    load.sent.erase(shared.begin(), shared.end());
  }
  std::erase_if(loads, [](const Load& load) { return load.sent.empty(); });
}

std::vector<Load> loads_in(std::span<const StoredRun> runs,
                           const std::optional<std::string>& route) {
  std::map<std::pair<std::string, std::string>, Load> routed;
  std::map<std::string, std::vector<Sent>> unsent;  // answered by the gateway itself
  std::vector<Load> loads;
  for (const StoredRun& run : runs) {
    for (const ResultInfo& result : run.results) {
      const Conditions& own = result.conditions;
      if (!can_be_played(own) || (route && !own.route)) continue;
      if (!own.route) {
        add_sent(loads.emplace_back(own).sent, run, result);
      } else if (is_a_targets_traffic(own)) {
        add_sent(routed.try_emplace({*own.route, own.model.value_or("")}, own).first->second.sent,
                 run, result);
      } else {
        add_sent(unsent[*own.route], run, result);
      }
    }
  }
  for (auto& [key, load] : routed) loads.push_back(std::move(load));
  std::erase_if(loads, [](const Load& load) { return load.sent.empty(); });
  // The user's own load goes before one that an experiment chose.
  std::ranges::sort(loads, std::ranges::greater{}, [&](const Load& load) {
    const Purpose purpose = load.conditions.purpose.value_or(Purpose::loaded);
    return std::tuple(load.conditions.route.has_value(), route && load.conditions.route == route,
                      purpose == Purpose::loaded, purpose == Purpose::usual, load.sent.size(),
                      load.sent.front().at);
  });
  if (loads.empty() || (route && loads.front().conditions.route != route)) return {};
  if (!loads.front().conditions.route) return loads;
  add_what_shares_its_targets(loads);
  append_all(loads.front().sent, std::move(unsent[*loads.front().conditions.route]));
  return loads;
}

std::vector<bool> repeats_among(std::span<const Sent> sent) {
  std::unordered_map<std::uint64_t, WallTime> stored_at;
  return map_to_vector(sent, [&](const Sent& each) {
    if (each.hash == 0) return false;
    const auto [place, added] = stored_at.try_emplace(each.hash, each.at);
    if (added || each.at - place->second <= cache_lifetime) return !added;
    place->second = each.at;
    return false;
  });
}

Traffic busiest_stretch(Load& load) {
  std::vector<Sent>& sent = load.sent;
  std::ranges::sort(sent, {}, [](const Sent& each) { return std::pair(each.at, each.key); });
  const std::size_t count = std::min(sent.size(), most_played);
  const auto span_from = [&](std::size_t first) {
    return sent[first + count - 1].at - sent[first].at;
  };
  std::size_t first = 0;
  for (std::size_t i = 1; i + count <= sent.size(); ++i)
    first = span_from(i) < span_from(first) ? i : first;

  const std::vector<bool> all_repeats = repeats_among(std::span(sent).first(first + count));
  std::map<const StoredRun*, std::map<store::RecordKey, Place>> wanted;
  for (std::size_t i = first; i < first + count; ++i)
    wanted[sent[i].run][sent[i].key] = {all_repeats[i], sent[i].beside};
  std::vector<Record> records;
  std::vector<Place> places;
  for (const auto& [run, own] : wanted) {
    const auto [least, most] =
        std::ranges::minmax(map_to_vector(own, [](const auto& each) { return each.first.id; }));
    run->store->for_each_in_run(run->run.id,
                                {.only = fields_of_traffic(), .first_id = least, .last_id = most},
                                [&, &keys = own](const Record& record) {
                                  const auto found = keys.find({record.result, record.id});
                                  if (found == keys.end()) return;
                                  records.push_back(record);
                                  places.push_back(found->second);
                                });
  }
  return traffic_of(load.conditions, records, places);
}

std::vector<std::string> routes_in(std::span<const StoredRun> runs) {
  std::vector<std::string> routes;
  for (const StoredRun& run : runs) {
    for (const ResultInfo& result : run.results) {
      if (result.conditions.route && can_be_played(result.conditions))
        add_once(routes, *result.conditions.route);
    }
  }
  return routes;
}

std::string subject_of(const Conditions& conditions) {
  return conditions.route
             ? fmt::format("{} on route {}", conditions.model.value_or(conditions.target),
                           *conditions.route)
             : conditions.target;
}

}  // namespace

Recording read_recording(std::span<const StoredRun> runs, std::string_view flag,
                         const std::optional<std::string>& route) {
  constexpr std::size_t most_loads = 24;
  const std::string& id = runs.front().run.id;
  std::vector<Load> loads = loads_in(runs, route);
  if (const auto routes = loads.empty() && route ? routes_in(runs) : std::vector<std::string>{};
      !routes.empty()) {
    throw Error(fmt::format("run {} has no text generation on route {}.", id, printable(*route)),
                fmt::format("Its routes are {}.", printable(join(routes, ", "), 300)));
  }
  if (loads.empty()) {
    throw Error(
        fmt::format("run {} has no text generation{} with the time of every request.", id,
                    route ? " on route " + *route : ""),
        fmt::format(
            "Give {} a run of tokenpace serve or bench; tokenpace report shows what this one has.",
            flag));
  }
  const Conditions chosen = loads.front().conditions;
  Recording found{.requests = std::ssize(loads.front().sent)};
  if (const auto beside = std::ranges::count(loads.front().sent, true, &Sent::beside); beside > 0) {
    found.warnings.push_back(
        {"shared_servers",
         fmt::format("The traffic includes {} of other routes or models on its servers. Those are "
                     "played and scaled too, and are in the costs, but their times are not judged.",
                     count_of(beside, "request"))});
  }
  std::vector<std::string> others;
  for (Load& load : loads) {
    const Conditions& own = load.conditions;
    const bool same_server =
        own.route ? own.model == chosen.model && own.target == chosen.target
                  : own.target == chosen.target || (chosen.route && own.model == chosen.model);
    if (!same_server || (own.route && own.route != chosen.route)) add_once(others, subject_of(own));
    if (same_server && found.loads.size() < most_loads)
      found.loads.push_back(busiest_stretch(load));
  }
  if (!others.empty() && !chosen.route) {
    throw Error(
        fmt::format("run {} has several targets: {}, {}.", id, chosen.target, join(others, ", ")),
        fmt::format("Choose one, as in {} {}:{}.", flag, id, chosen.target));
  }
  if (!others.empty() && !route) {
    found.warnings.push_back(
        {"one_of_several",
         fmt::format(
             "The plan leaves out the other servers of {}. Choose with --route, or as in {} "
             "{}:TARGET.",
             printable(join(others, ", "), 300), flag, id)});
  }
  return found;
}

}  // namespace tokenpace::plan
