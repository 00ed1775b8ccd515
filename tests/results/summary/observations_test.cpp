// Tests of which fields of a stored record a summary needs.
#include "results/summary/observations.h"

#include "results/render/json_report.h"
#include "results/render/page.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::results {
namespace {

// All that is shown of some records, where the fields that a scan skips are all set or all unread.
std::string shown_with_skipped_fields(bool set) {
  const std::vector<std::string_view> read = Observations::fields();
  const Observations observations = observe(40, [&](std::int64_t id) {
    Record record = id % 10 == 0 ? failed_record(id) : good_record(id, static_cast<double>(id));
    Record::fields(record, [&](std::string_view name, auto& field) {
      if (std::ranges::count(read, name) > 0) return;
      field = {};
      if (!set) return;
      EXPECT_TRUE(from_value(id + 1, field) || from_value("new", field)) << name;
    });
    return record;
  });
  const ResultInfo info{.conditions = {.budget = "ttft=1s"}, .ending = StopReason::limit};
  const RunSummary summary{.results = {summarise(info, observations)}};
  return render_json(summary) + render_page_data(page_of(summary, "bench"), summary);
}

TEST(Observations, NothingThatIsShownDependsOnAFieldThatAScanSkips) {
  EXPECT_EQ(shown_with_skipped_fields(true), shown_with_skipped_fields(false));
}

}  // namespace
}  // namespace tokenpace::results
