#pragma once
// Recorded traffic, in the formats of docs/reference/traffic.md. Everything here throws Error.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/dates.h"
#include "loadgen/workload/recorded_prompts.h"
#include "loadgen/workload/table.h"

namespace tokenpace::loadgen {

struct TraceRow {
  Duration at{};  // from the trace's first row
  std::int64_t input_tokens = 0, output_tokens = 0;
  std::vector<std::uint64_t> blocks;  // equal ids mean a shared prefix
  std::optional<std::uint64_t> session;
  std::string request_hash, prefix_hashes;  // in an export, until they have given its blocks
  std::optional<std::int64_t> cached_tokens;

  bool operator==(const TraceRow&) const = default;
};

// The part of a trace to replay, in its own time.
struct TraceWindow {
  Duration from{};
  Duration to = Duration::max();
  std::int64_t most_rows = INT64_MAX;
  Duration longest = Duration::max();  // from the first row that is replayed
};

// From one pass over the window, so that nothing is sent before a fault is found.
struct TraceTotals {
  std::int64_t block_tokens = 512;  // that each of a row's `blocks` stands for
  std::int64_t count = 0;
  std::int64_t input_tokens = 0, output_tokens = 0, longest_input = 0;
  Duration first{}, last{};
};

struct TraceFile : TraceTotals {
  InputFile file;
  Layout layout;
  TraceWindow window;
  DateOrder date_order = DateOrder::month_first;
  // From its first rows. Mooncake and Alibaba use the same names, with different units.
  bool in_seconds = false;

  std::int64_t failed = 0;  // rows with no output, which are left out
  bool shares_prefixes = false;
};

TraceFile survey_trace(const InputFile& file, const TraceWindow& window);
inline TraceFile survey_trace(const std::string& path, const TraceWindow& window) {
  return survey_trace(InputFile(path), window);
}

// Goes through the window once, in order of time.
class TraceReader {
 public:
  // Logs are often written as requests end. A row may be this many from its place.
  static constexpr std::size_t most_displaced = 20'000;

  explicit TraceReader(const TraceFile& trace, bool with_blocks = true);

  std::optional<TraceRow> next();
  [[nodiscard]] std::int64_t failed() const { return failed_; }
  // The first line whose date could be read with day and month the other way round.
  [[nodiscard]] std::optional<std::int64_t> first_unclear_date() const { return unclear_line_; }

 private:
  [[nodiscard]] std::size_t field_among(std::size_t from, std::size_t to,
                                        std::string_view what) const;
  Duration read_time(std::size_t input_name);
  void read_sharing(TraceRow& row);
  bool read_row();

  const TraceFile& trace_;
  Table table_;
  bool with_blocks_;
  std::deque<TraceRow> ahead_;
  std::optional<double> first_us_;
  std::optional<Duration> origin_, first_given_;
  Duration released_ = Duration::min();
  std::int64_t given_ = 0, failed_ = 0;
  std::optional<std::int64_t> unclear_line_;
  RecordedPrompts prompts_;
  bool ended_ = false;
  bool is_export_ = false;  // our own, which lists one result after another
};

}  // namespace tokenpace::loadgen
