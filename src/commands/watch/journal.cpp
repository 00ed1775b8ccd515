#include "commands/watch/journal.h"

#include "base/lists.h"

namespace tokenpace::watch {

bool Journal::add(Record record) {
  const bool full = records_.size() == most_records;
  if (full) records_.pop_front();
  records_.push_back(std::move(record));
  return !full;
}

void Journal::add(const store::StoredAlert& alert) { alerts_.push_back(alert); }

void Journal::set_state(const std::string& name, std::string json) {
  states_[name] = std::move(json);
}

std::optional<Error> Journal::flush(store::Database& database, const Run& run) {
  try {
    database.transaction([&] {
      const auto results = map_to_vector(results_, [](const auto& entry) { return entry.second; });
      database.save(run, results, std::vector(records_.begin(), records_.end()));
      database.save_command(run);
      for (const auto& [name, json] : states_) database.save_state(run.id, name, json);
      for (const store::StoredAlert& alert : alerts_) database.save_alert(run.id, alert);
    });
  } catch (const Error& error) {
    return error;
  }
  records_.clear();
  alerts_.clear();
  return std::nullopt;
}

}  // namespace tokenpace::watch
