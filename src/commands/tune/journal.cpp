#include "commands/tune/journal.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "model/source.h"

namespace tokenpace::tune {
namespace {

constexpr const char* fingerprint_name = "tune";
constexpr const char* end_name = "tune finished";

std::string name_of_launch(std::size_t place) { return fmt::format("launch {}", place); }

// A result's ending is saved after its last record.
bool is_whole(const Launch& launch, std::span<const ResultInfo> results) {
  return launch.first_result >= 0 && launch.results >= 0 &&
         launch.first_result + launch.results <= std::ssize(results) &&
         std::ranges::none_of(
             results.subspan(launch.first_result, launch.results),
             [](const ResultInfo& info) { return info.ending == StopReason::unfinished; });
}

}  // namespace

std::optional<EarlierSearch> find_search(const store::Database& database,
                                         const std::string& fingerprint) {
  for (const Run& run : database.runs()) {
    if (made_by(run, Source::tune) && database.state(run.id, fingerprint_name) == fingerprint)
      return EarlierSearch{run, !database.state(run.id, end_name).empty()};
  }
  return std::nullopt;
}

Journal::Journal(const std::string& database_path, const Run& run, const std::string& fingerprint)
    : database_(store::Database::open(database_path)), run_id_(run.id) {
  database_->check_writable();
  if (!database_->try_lock(run_id_)) {
    throw Error(fmt::format("this search is still running, as run {}.", run.id),
                "Wait for it, or stop it first.");
  }
  database_->save(run, {}, {});
  database_->save_state(run_id_, fingerprint_name, fingerprint);
}

std::vector<results::ResultSummary> Journal::read_into(LaunchHistory& history) {
  const store::Database& database = *database_;
  const std::vector<ResultInfo> infos = database.results(run_id_);
  std::vector<results::ResultSummary> results;
  for (const ResultInfo& info : infos) {
    results::Observations observations;
    database.for_each_record(run_id_, info.index,
                             [&](const Record& record) { observations.add(record); });
    observations.close();
    results.push_back(results::summarise(info, observations));
  }
  JsonParser parser;
  while (const Json json =
             parser.parse(database.state(run_id_, name_of_launch(history.launches().size())))) {
    Launch launch;
    json.read_fields(launch);
    if (!is_whole(launch, infos)) break;
    const auto own = std::span(results).subspan(launch.first_result, launch.results);
    std::vector<Record> records;
    for (const results::ResultSummary& result : own) {
      database.for_each_record(run_id_, result.info.index,
                               [&](const Record& record) { records.push_back(record); });
    }
    history.add(std::move(launch), own, records);
  }
  // The results to come will take the numbers that any later launch speaks of.
  for (std::size_t place = history.launches().size();
       !database.state(run_id_, name_of_launch(place)).empty();)
    database_->save_state(run_id_, name_of_launch(place++), "");
  return results;
}

void Journal::note(const Launch& launch, std::size_t place) {
  database_->save_state(run_id_, name_of_launch(place), fields_json(launch));
}

void Journal::note_the_end() { database_->save_state(run_id_, end_name, "true"); }

}  // namespace tokenpace::tune
