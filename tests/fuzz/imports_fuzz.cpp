// Files of results: our own exports, those of vLLM's benchmark, AIPerf and GuideLLM, and traces.
#include <cmath>

#include "base/text.h"
#include "store/import/results_file.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

// Reports turn times into Durations, which end at 292 years.
void check_fields(const auto& object) {
  std::remove_cvref_t<decltype(object)>::fields(object, [](std::string_view name,
                                                           const auto& field) {
    const Value value = to_value(field);
    if (const auto* text = std::get_if<std::string>(&value)) {
      require_same(printable(*text), *text, "imported text is safe to show");
    } else if (double number = 0; from_value(value, number)) {
      require(std::isfinite(number) && number >= 0, "a figure is finite, and not negative", name);
      require(!name.ends_with("_ms") || number < 9e12, "a time fits a Duration", name);
    }
  });
}

void check_date(WallTime time) {
  require(time >= WallTime{-3'000'000'000s} && time < WallTime{6'000'000'000s},
          "the time between two dates fits a Duration", format_time(time));
}

void check_record(const Record& record) {
  check_fields(record);
  check_date(record.started_at);
  check_date(record.scheduled_at);
  require(record.status != Status::ok || (record.ttft_ms && record.total_ms) ||
              record.untimed == true || record.task_ms,
          "a success has its times");
}

void check_store(const store::Database& store) {
  const std::vector<Run> runs = store.runs();
  require(!runs.empty(), "a file that is accepted holds a run");
  for (const Run& run : runs) {
    check_date(run.started_at);
    for (const ResultInfo& result : store.results(run.id)) {
      check_fields(result.conditions);
      check_fields(result.probes);
      for (const Warning& note : result.notes) check_fields(note);
      store.for_each_record(run.id, result.index, check_record);
    }
  }
}

void check_results(std::string_view input) {
  // Making a store takes far longer than reading a file, so one is kept, and rolled back.
  static const auto kept = store::Database::temporary();
  store::Database& store = *kept;
  struct RollBack {};
  const InputFile file(file_with("results", input));
  try {
    store.transaction([&] {
      const auto read = unless_refused([&] {
        imports::holds_tasks(file);
        imports::read_results(file, store, {"user.id", "plan"});
        return true;
      });
      if (read) check_store(store);
      throw RollBack{};
    });
  } catch (const RollBack&) {
    require(store.runs().empty(), "an import that is given up leaves nothing");
  }
}

}  // namespace

std::vector<Check> checks() { return {{"results", check_results}}; }

}  // namespace tokenpace::fuzz
