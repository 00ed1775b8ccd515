#pragma once
// The records and state that a watch has yet to store.
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "store/database.h"

namespace tokenpace::watch {

// What a watch has yet to store. It goes in all together or not at all, and waits while the store
// cannot take it.
class Journal {
 public:
  static constexpr std::size_t most_records = 10'000;

  void add(const ResultInfo& info) { results_[info.index] = info; }
  bool add(Record record);  // false where the oldest had to go to make room
  void add(const store::StoredAlert& alert);
  void set_state(const std::string& name, std::string json);

  std::optional<Error> flush(store::Database& database, const Run& run);

 private:
  // These two stay, so that a run which is deleted under a watch comes back whole.
  std::map<std::int64_t, ResultInfo> results_;
  std::map<std::string, std::string> states_;
  std::deque<Record> records_;
  std::vector<store::StoredAlert> alerts_;
};

}  // namespace tokenpace::watch
