#include "loadgen/workload/trace_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "loadgen/workload/lengths.h"

namespace tokenpace::loadgen {
namespace {

// Indexes into names(). Each kind runs up to the next.
enum Name : std::uint8_t {
  times = 0,
  time_in_ms = 0,
  time_in_s = 1,
  vidur_time = 2,
  plain_time = 3,
  own_time = 4,
  inputs = 6,
  mooncake_input = 6,
  burstgpt_input = 7,
  own_input = 9,
  outputs = 12,
  own_output = 15,
  hash_ids = 18,
  vidur_hash_ids = 19,
  session_id = 20,
  status = 21,
  source = 22,
  alibaba_parent = 23,
  own_request_hash = 24,
  own_prefix_hashes = 25,
  own_cached = 26,
};

std::vector<std::string_view> names() {
  return {"timestamp_ms",
          "timestamp_s",
          "arrived_at",
          "timestamp",
          "scheduled_at",
          "time",
          "input_length",
          "Request tokens",
          "ContextTokens",
          "input_tokens",
          "prompt_tokens",
          "num_prefill_tokens",
          "output_length",
          "Response tokens",
          "GeneratedTokens",
          "output_tokens",
          "completion_tokens",
          "num_decode_tokens",
          "hash_ids",
          "block_hash_ids",
          "Session ID",
          "status",
          "source",
          "parent_chat_id",
          "request_hash",
          "prefix_hashes",
          "cached_tokens"};
}

constexpr const char* formats_fix =
    "A trace needs a timestamp, input_tokens and output_tokens, or the columns of the Mooncake, "
    "Alibaba, Azure, BurstGPT or Vidur traces. Prompts go with --prompts.";

std::uint64_t hash_of(const Table::Field& field) {
  return std::hash<std::string_view>{}(field.text.empty() ? field.json.dump() : field.text);
}

const Table::Field& block_ids(const Table& table) {
  return table[table[hash_ids].present ? hash_ids : vidur_hash_ids];
}

std::int64_t count_of_ids(const Table::Field& ids) {
  if (!ids.json.is_array()) return std::ssize(list_in(ids));
  std::int64_t count = 0;
  ids.json.for_each_item([&](Json /*id*/) { ++count; });
  return count;
}

struct BlockCount {
  std::int64_t tokens, ids;
};

// The size at which the ids cover their rows' inputs, with or without a last partial block.
std::optional<std::int64_t> block_size(const std::vector<BlockCount>& rows) {
  constexpr std::int64_t usual = 512;
  std::vector<std::int64_t> sizes{usual};
  for (std::int64_t size = 4'096; size > 0; size /= 2) sizes.push_back(size);
  std::int64_t least = 1;
  for (const auto& [tokens, ids] : rows) least = std::max(least, (tokens + ids - 1) / ids);
  const auto few_are = [&](auto odd) {
    return 10 * std::ranges::count_if(rows, odd) <= std::ssize(rows);
  };
  const auto covers = [&](std::int64_t size) {
    return few_are(
        [&](const BlockCount& row) { return std::abs((row.ids * size) - row.tokens) >= size; });
  };
  if (const auto size = std::ranges::find_if(sizes, covers); size != sizes.end()) return *size;
  if (least < usual && covers(least)) return least;
  // The ids may stand for a prefix alone.
  if (few_are([](const BlockCount& row) { return (row.ids - 1) * usual >= row.tokens; }))
    return usual;
  return std::nullopt;
}

// Mooncake's times are whole milliseconds, and Alibaba's are seconds with a fraction.
void learn_units(TraceFile& trace) {
  constexpr int enough_rows = 1'000;
  constexpr std::int64_t alibaba_block = 16;
  Table table(trace.file, trace.layout, names());
  std::vector<BlockCount> counts;
  std::optional<std::int64_t> first_ids, first_fraction;
  bool is_export = false;
  for (int row = 0; row < enough_rows && table.next(); ++row) {
    trace.in_seconds = trace.in_seconds || table[alibaba_parent].present;
    is_export = is_export || (table[own_time].present && table[source].present);
    const bool unit_named =
        table[time_in_ms].present || table[time_in_s].present || table[vidur_time].present;
    const double time = table.number(plain_time).value_or(0);
    if (table[mooncake_input].present && !unit_named && time != std::floor(time) && !first_fraction)
      first_fraction = table.rows().line();
    const std::int64_t ids = count_of_ids(block_ids(table));
    for (std::size_t name = inputs; name < outputs && ids > 0; ++name) {
      if (!table[name].present) continue;
      counts.push_back({table.count(name, Lengths::most_tokens), ids});
      if (!first_ids) first_ids = table.rows().line();
      break;
    }
  }
  const auto size = block_size(counts);
  if (!size) {
    throw trace.file.error(first_ids.value_or(1),
                           "no one size of block fits the hash_ids from here on.",
                           "Give one id for each block of a row's input, or leave them out.");
  }
  trace.block_tokens = is_export && counts.empty() ? RecordedPrompts::block_tokens : *size;
  trace.in_seconds = trace.in_seconds || (first_fraction && size == alibaba_block);
  if (!first_fraction || trace.in_seconds) return;
  throw trace.file.error(
      *first_fraction,
      "the timestamp has a fraction, so it could be in seconds or in milliseconds.",
      "Name the column timestamp_s or timestamp_ms.");
}

// Returns a sum that differs where any time does.
std::uint64_t tally(TraceFile& trace, std::optional<std::int64_t>& unclear_line) {
  TraceReader reader(trace, false);
  std::uint64_t fingerprint = 0;
  try {
    while (const auto row = reader.next()) {
      if (trace.count++ == 0) trace.first = row->at;
      trace.last = row->at;
      trace.input_tokens += row->input_tokens;
      trace.output_tokens += row->output_tokens;
      trace.longest_input = std::max(trace.longest_input, row->input_tokens);
      trace.shares_prefixes = trace.shares_prefixes || row->session;
      fingerprint += row->at.count();
    }
  } catch (const Error&) {
    unclear_line = reader.first_unclear_date();
    throw;
  }
  unclear_line = reader.first_unclear_date();
  trace.failed = reader.failed();
  return fingerprint;
}

// Only the gaps between rows matter, so dates such as 01/02/2024 are read both ways. Usually one
// reading fails, or they agree.
TraceFile tally_in_either_order(const TraceFile& blank) {
  TraceFile month_first = blank;
  TraceFile day_first = blank;
  day_first.date_order = DateOrder::day_first;
  std::optional<std::int64_t> unclear_line;
  std::uint64_t fingerprint = 0;
  try {
    fingerprint = tally(month_first, unclear_line);
  } catch (const Error&) {
    if (!unclear_line) throw;
    tally(day_first, unclear_line);
    return day_first;
  }
  if (!unclear_line) return month_first;
  try {
    if (tally(day_first, unclear_line) == fingerprint) return month_first;
  } catch (const Error&) {
    return month_first;
  }
  throw blank.file.error(unclear_line.value_or(1),
                         "the dates could have the day first or the month first, and it matters.",
                         "Write them with the year first, as in 2024-02-01 13:00:00.");
}

}  // namespace

TraceFile survey_trace(const InputFile& file, const TraceWindow& window) {
  const Layout layout = detect_layout(file, names(), 2);
  if (layout.kind == Layout::Kind::lines) {
    throw file.error(std::max<std::int64_t>(layout.header_line, 1),
                     "there is no header that names a trace's columns.", formats_fix);
  }
  TraceFile trace{{}, file, layout, window};
  learn_units(trace);
  trace = tally_in_either_order(trace);
  if (trace.count > 0) return trace;
  const bool windowed = window.from > 0s;
  throw Error(
      fmt::format("{} has no request to replay{}.", file.path(), windowed ? " in that window" : ""),
      windowed ? "--window counts from the trace's first row: choose an earlier start."
               : "Rows with no output tokens are failed requests, and are left out.");
}

TraceReader::TraceReader(const TraceFile& trace, bool with_blocks)
    : trace_(trace), table_(trace.file, trace.layout, names()), with_blocks_(with_blocks) {}

std::size_t TraceReader::field_among(std::size_t from, std::size_t to,
                                     std::string_view what) const {
  for (std::size_t name = from; name < to; ++name) {
    if (table_[name].present) return name;
  }
  throw table_.error(
      fmt::format("this row has no {}; its fields are {}.", what, table_.field_names()),
      formats_fix);
}

Duration TraceReader::read_time(std::size_t input_name) {
  const std::size_t name = field_among(times, inputs, "timestamp");
  const std::string_view text = table_[name].text;
  double us = 0;
  if (const auto moment = contains(text, ":") || contains(text, "T")
                              ? parse_date(text, trace_.date_order)
                              : std::nullopt) {
    if (moment->order_mattered && !unclear_line_) unclear_line_ = table_.rows().line();
    us = static_cast<double>(moment->time.time_since_epoch().count());
  } else if (const auto number = table_.number(name); number && std::isfinite(*number * 1e6)) {
    const bool named = name < plain_time;
    const bool like_unix_seconds =
        !first_us_ && !trace_.in_seconds && *number > 1e9 && *number < 1e10;
    if (!named && (input_name != mooncake_input || like_unix_seconds) &&
        input_name != burstgpt_input) {
      throw table_.error("the timestamp is a bare number, and nothing shows its unit.",
                         "Name the column timestamp_s or timestamp_ms, or write dates and times.");
    }
    const bool in_ms =
        named ? name == time_in_ms : input_name == mooncake_input && !trace_.in_seconds;
    us = *number * (in_ms ? 1e3 : 1e6);
  } else {
    if (parse_date(text, DateOrder::day_first) && !unclear_line_)
      unclear_line_ = table_.rows().line();
    throw table_.error(
        fmt::format("the timestamp \"{}\" is not a time.",
                    printable(table_[name].json && text.empty() ? table_[name].json.dump()
                                                                : std::string(text),
                              60)),
        "Write a number, or a date and time such as 2024-05-12 13:00:00.25.");
  }
  if (!first_us_) first_us_ = us;
  constexpr double ten_years_us = 10 * 365 * 86'400e6;
  if (std::abs(us - *first_us_) > ten_years_us) {
    throw table_.error("this row is over ten years from the first.", "Check its timestamp's unit.");
  }
  return std::chrono::microseconds{std::llround(us - *first_us_)};
}

void TraceReader::read_sharing(TraceRow& row) {
  if (is_export_ && !table_[own_request_hash].text.empty()) {
    row.session = 0;
    if (!with_blocks_) return;
    row.request_hash = table_[own_request_hash].text;
    row.prefix_hashes = table_[own_prefix_hashes].text;
    if (table_.number(own_cached))
      row.cached_tokens = table_.count(own_cached, Lengths::most_tokens);
    return;
  }
  const Table::Field& session = table_[session_id];
  if (session.json || !session.text.empty()) row.session = hash_of(session);
  const Table::Field& ids = block_ids(table_);
  if (!ids.json && ids.text.empty()) return;
  if (!ids.json.is_array() && !ids.text.starts_with('[')) {
    throw table_.error("hash_ids is not a list.", "Write it like [0, 1, 2], or leave it out.");
  }
  if (!with_blocks_) {
    row.session = 0;
    return;
  }
  row.session.reset();
  thread_local JsonParser parser;
  (ids.json.is_array() ? ids.json : parser.parse(ids.text)).for_each_item([&](Json id) {
    row.blocks.push_back(hash_of({.text = id.text(), .json = id}));
  });
}

bool TraceReader::read_row() {
  if (!table_.next()) return false;
  if (!first_us_)
    is_export_ = table_[own_time].present && table_[source].present && table_[status].present;
  if (is_export_ &&
      (table_[status].text != "ok" || !table_.number(own_input) || !table_.number(own_output))) {
    ahead_.push_back({.at = read_time(inputs)});
    return true;
  }
  const std::size_t input = field_among(inputs, outputs, "input length");
  const std::size_t output = field_among(outputs, hash_ids, "output length");
  TraceRow row{.at = read_time(input),
               .input_tokens = table_.count(input, Lengths::most_tokens),
               .output_tokens = table_.count(output, Lengths::most_tokens)};
  read_sharing(row);
  if (row.at < released_) {
    throw table_.error(
        fmt::format("this row is earlier than the {} before it.", format_count(most_displaced)),
        "Sort the trace by time, oldest first.");
  }
  if (ahead_.empty() || ahead_.back().at <= row.at || is_export_) {
    ahead_.push_back(std::move(row));
  } else {
    const auto place = std::ranges::upper_bound(ahead_, row.at, {}, &TraceRow::at);
    ahead_.insert(place, std::move(row));
  }
  return true;
}

std::optional<TraceRow> TraceReader::next() {
  const TraceWindow& window = trace_.window;
  while (given_ < window.most_rows) {
    while (!ended_ && (ahead_.size() <= most_displaced || is_export_)) {
      ended_ = !read_row();
      if (ended_ && is_export_) std::ranges::sort(ahead_, {}, &TraceRow::at);
    }
    if (ahead_.empty()) break;
    TraceRow row = std::move(ahead_.front());
    ahead_.pop_front();
    released_ = row.at;
    if (!origin_) origin_ = row.at;
    row.at -= *origin_;
    if (row.at >= window.to) break;
    if (row.at < window.from) continue;
    if (row.output_tokens == 0) {
      ++failed_;
      continue;
    }
    if (given_++ == 0) first_given_ = row.at;
    if (row.at - first_given_.value_or(0s) >= window.longest) break;
    if (!row.request_hash.empty())
      prompts_.shape(row, prompts_.add({row.prefix_hashes, row.request_hash, row.input_tokens,
                                        row.cached_tokens},
                                       row.output_tokens));
    return row;
  }
  return std::nullopt;
}

}  // namespace tokenpace::loadgen
