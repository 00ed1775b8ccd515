#pragma once
// What a segment holds, and how it is written and read. Any change needs a new segment_format.
//
// Its rows are grouped in series, whose requests share all that is not in a row. A row is 8 bytes,
// and each amount that its series has takes 4 more. Its tags list the rows that have each tag.

#include <bit>
#include <bitset>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"
#include "results/summary/savings.h"
#include "store/segments.h"

namespace tokenpace::history {

static_assert(std::endian::native == std::endian::little);

enum class Role : std::uint8_t { request, subrequest, traced_task };
enum class Ending : std::uint8_t { ok, failed, cancelled };
enum class Judged : std::uint8_t { not_at_all, met, missed };

// What the requests of one result and one model share.
struct Kind {
  std::int64_t result = 0;
  Role role = Role::request;
  bool stream = false, simulated = false;
  std::string route, target, model, api, budget;

  auto operator<=>(const Kind&) const = default;
};

// A time in steps of half a percent, from a microsecond up. 0 is no time.
using TimeCode = std::uint16_t;
constexpr TimeCode time_codes = 5'600;
TimeCode code_of(std::optional<double> ms);
double ms_at(double code);

class Row {
 public:
  static constexpr std::size_t outcomes = 32;
  static constexpr std::int64_t most_seconds = 65'535;

  explicit Row(std::uint64_t bits) : bits_(bits) {}
  Row(std::size_t place, TimeCode wait, TimeCode total, Ending ending, Judged judged,
      bool failed_over);

  [[nodiscard]] std::uint64_t bits(std::int64_t second) const { return bits_ | second; }
  [[nodiscard]] std::int64_t second() const { return field(0, 16); }   // after its series' first
  [[nodiscard]] std::uint16_t place() const { return field(16, 14); }  // of its id in the segment
  // These two are of requests that succeeded.
  [[nodiscard]] TimeCode wait() const { return field(30, 13); }
  [[nodiscard]] TimeCode total() const { return field(43, 13); }
  [[nodiscard]] std::uint16_t outcome() const { return field(56, 5); }  // the next three as one

  static Ending ending_in(std::size_t outcome) { return static_cast<Ending>(outcome & 3U); }
  static Judged judged_in(std::size_t outcome) { return static_cast<Judged>(outcome >> 2U & 3U); }
  static bool failed_over_in(std::size_t outcome) { return outcome >> 4U != 0; }

 private:
  [[nodiscard]] std::uint16_t field(unsigned shift, unsigned width) const {
    return static_cast<std::uint16_t>(bits_ >> shift & ((1U << width) - 1));
  }

  std::uint64_t bits_;
};

// Values that lie one after another in a segment's bytes.
template <class T>
struct Column {
  const char* bytes = nullptr;

  explicit operator bool() const { return bytes != nullptr; }
  T operator[](std::size_t index) const {
    T value;
    std::memcpy(&value, bytes + (index * sizeof(T)), sizeof(T));
    return value;
  }
};

struct Series {
  struct Effect {
    Technique technique = Technique::affinity;
    results::TechniqueCounts each;  // of one row, without its amounts
    Column<float> saved_ms, saved_usd;
  };

  std::uint16_t kind = 0, tenant = 0, tried = 0;  // places among the kinds and the texts
  std::int64_t first_second = 0;
  std::size_t begin = 0, end = 0;  // of its rows, which are in the order that they ended
  Column<std::uint64_t> rows;
  Column<float> cost_usd;
  std::vector<Effect> effects;

  [[nodiscard]] Row at(std::size_t index) const { return Row(rows[index]); }
  [[nodiscard]] std::int64_t second_at(std::size_t index) const {
    return first_second + at(index).second();
  }
};

// It points into the bytes that it was read from.
struct SegmentRows {
  std::vector<Kind> kinds;
  std::vector<std::string_view> texts;
  std::vector<Series> series;
};

using Places = std::bitset<store::ids_in_a_segment>;

// These throw Error.
SegmentRows read_rows(std::string_view bytes);
Places places_with_tag(std::string_view bytes, const std::string& name, const std::string& value);

WallTime end_of(const Record& record);
std::int64_t second_of(WallTime at);

class SegmentBuilder {
 public:
  static std::vector<std::string_view> fields();

  // `info` has the run, the number and the run's last id. Throws Error.
  SegmentBuilder(store::SegmentInfo info, std::span<const ResultInfo> results);

  void add(const Record& record);  // in any order
  store::Segment finish() &&;

 private:
  struct Result {
    const Conditions* conditions = nullptr;
    std::vector<Clause> clauses;
    std::map<std::string, std::uint16_t, std::less<>> kinds;  // by model
  };
  struct Key {
    std::uint16_t kind = 0, tenant = 0, tried = 0;
    bool priced = false;
    std::vector<std::uint16_t> effects;

    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    std::int64_t second = 0;
    Row row;
    std::size_t first_amount = 0, amounts = 0;
  };

  std::uint16_t kind_of(Result& result, const Record& record);
  std::uint16_t text_of(const std::optional<std::string>& text);
  void add_row(Result& result, const Record& record, std::int64_t second);
  void write_series(std::string& out, const Key& key, std::span<const Entry> entries) const;

  store::Segment segment_;
  std::map<std::int64_t, Result> results_;
  std::vector<Kind> kinds_;
  std::map<std::string, std::uint16_t, std::less<>> texts_{{"", 0}};
  std::map<Key, std::vector<Entry>> series_;
  std::vector<float> amounts_;
  std::map<std::uint64_t, std::vector<std::uint16_t>> tags_;  // by their hashes
};

}  // namespace tokenpace::history
