// made_up_store FILE COUNT: writes one week-long run of synthetic records.
#include <string>
#include <utility>

#include "made_up_record.h"
#include "store/database.h"

namespace tokenpace {
namespace {

void make_store(const std::string& path, std::int64_t count) {
  const auto database = store::Database::open(path);
  const Run run{.id = "0123456789", .source = "bench", .started_at = wall_now() - (7 * 24h)};
  Random random(1);
  std::vector<Record> batch;
  const ResultInfo info{.conditions = {.target = "small",
                                       .simulated = true,
                                       .concurrency = 16,
                                       .input_tokens = 1'000,
                                       .cache_mode = "natural",
                                       .budget = "chat"},
                        .ending = StopReason::limit};
  for (std::int64_t id = 0; id < count; ++id) {
    Record& record = batch.emplace_back(
        record_at(run.started_at + (WallTime::duration(7 * 24h) / count * id), random));
    record.id = record.position = id;
    if (batch.size() == 50'000 || id + 1 == count)
      database->save(run, {&info, 1}, std::exchange(batch, {}));
  }
}

}  // namespace
}  // namespace tokenpace

int main(int count, char** words) try {
  if (count != 3) return 2;
  tokenpace::make_store(words[1], std::stoll(words[2]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
