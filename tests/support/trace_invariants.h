#pragma once
// What must hold for the records of any spans whatever. A unit test and a fuzzer both check it.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "results/summary/critical_path.h"
#include "traces/trace_table.h"

namespace tokenpace::traces {

class TraceInvariants {
 public:
  using Require = std::function<void(bool holds, std::string_view promise, std::string_view shown)>;
  explicit TraceInvariants(Require require) : require_(std::move(require)) {}

  void check(std::vector<Span> spans, std::uint32_t seed) const {
    // Of two spans with one id the first is kept, and so are the first kinds of task.
    std::set<std::pair<TraceId, std::uint64_t>> seen;
    std::erase_if(spans, [&](const Span& span) {
      return seen.size() >= TraceResults::most_for_a_tenant / 2 ||
             !seen.emplace(span.trace, span.id).second;
    });
    const Rows at_once = stored({spans});
    std::minstd_rand random(seed);
    std::ranges::shuffle(spans, random);
    std::vector<std::vector<Span>> batches(1);
    for (const Span& span : spans) {
      batches.back().push_back(span);
      if (random() % 4 == 0) batches.back().push_back(batches.front().front());
      if (random() % 2 == 0) batches.emplace_back();
    }
    const std::string one = text_of(at_once);
    const std::string other = text_of(stored(batches));
    require_(one == other, "the order of spans does not change the records", one + "\n" + other);

    // A gateway has recorded every other call.
    RecordedCalls calls;
    for (std::int64_t count = 0; auto [key, record] : at_once) {
      if (record.api == task_api || record.api == pipeline_api || ++count % 2 == 0) continue;
      record.id = -count;
      if (random() % 2 == 0) record.trace_id.reset();
      calls.add(RecordedCall(record));
    }
    const auto join = [&](auto tasks, auto own, const auto& /*tenant*/, HeldCalls& held) {
      return calls.join(tasks, own, held);
    };
    require_(stored(batches, {.join = join}).size() <= at_once.size(), "a join adds no record", "");
  }

 private:
  using Rows = std::map<std::pair<std::int64_t, std::int64_t>, Record>;

  [[nodiscard]] Rows stored(const std::vector<std::vector<Span>>& batches,
                            TraceTable::Settings settings = {}) const {
    TraceTable table(std::move(settings));
    Rows rows;
    std::set<std::int64_t> results;
    const auto apply = [&](const TraceTable::Changes& changes) {
      for (const ResultInfo& info : changes.results) results.insert(info.index);
      for (const Record& record : changes.records) {
        const std::pair key(record.result, record.id);
        if (record.withdrawn) {
          require_(rows.erase(key) == 1, "only a row that is stored is withdrawn", "");
          continue;
        }
        require_(rows.emplace(key, record).second, "no row is stored twice", "");
        require_(results.contains(record.result), "a result comes with its first record", "");
        check_stages(record);
      }
    };
    const Instant at = Instant{} + 24h;
    for (const std::vector<Span>& batch : batches) {
      table.add(batch, std::nullopt, at);
      apply(table.take_changes(at));
    }
    apply(table.take_changes(at + 1min));
    return rows;
  }

  void check_stages(const Record& record) const {
    const std::string text = record.stages.value_or("[]");
    // parse_stages() would drop a parent that is not earlier.
    JsonParser parser;
    std::int64_t place = 0;
    parser.parse(text).for_each_item([&](Json stage) {
      for (const char* name : {"parent", "repeats"})
        require_(!stage[name] || stage[name].count().value_or(place) < place,
                 "a stage names only earlier ones", text);
      require_(stage["ms"].amount().has_value(), "a stage has a length", text);
      ++place;
    });
    const std::optional<double> wait_ms = results::staged_wait_ms(record);
    if (!wait_ms) return;
    double end_ms = 0;
    const double rounding_ms = 1e-6 + (*wait_ms * 1e-12);
    for (const auto& part : results::critical_path(parse_stages(text), *wait_ms)) {
      require_(part.ms > 0 && std::abs(part.start_ms - end_ms) < rounding_ms,
               "the path has no gap and no overlap", text);
      end_ms = part.start_ms + part.ms;
    }
    require_(std::abs(end_ms - *wait_ms) < rounding_ms, "the path adds up to the wait", text);
  }

  // Ids go by the order of arrival, and so does the guess at an unfinished task's kind.
  static std::string text_of(const Rows& rows) {
    std::vector<std::string> lines;
    for (auto [key, record] : rows) {
      record.result = record.id = record.position = 0;
      if (record.task) record.task = 0;
      if (record.api == task_api && record.finish_reason) record.target.clear();
      std::vector<Stage> stages = parse_stages(record.stages.value_or(""));
      for (Stage& stage : stages) {
        if (stage.request) stage.request = 0;
      }
      record.stages = stages_text(stages);
      lines.push_back(fields_json(record));
    }
    std::ranges::sort(lines);
    return join(lines, "\n");
  }

  Require require_;
};

}  // namespace tokenpace::traces
