#include "store/import/langfuse_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "base/dates.h"
#include "base/hash.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "loadgen/workload/table.h"
#include "store/import/langfuse_roots.h"
#include "store/import/trace_run.h"

namespace tokenpace::imports {
namespace {

using loadgen::member;
using Cell = loadgen::Table::Field;

constexpr const char* export_observations =
    "Export observations: from Langfuse's Observations table, its /api/public/v2/observations, or "
    "the observations folder of its blob storage.";

Error no_observations(const InputFile& file) {
  return {file.path() + " holds Langfuse's traces or scores, and no observations.",
          export_observations};
}

// Snake case matches these too. Those from `userId` on are labels, which a user may keep.
constexpr auto langfuse_columns = std::to_array<std::string_view>({"id",
                                                                   "traceId",
                                                                   "parentObservationId",
                                                                   "isRootObservation",
                                                                   "type",
                                                                   "name",
                                                                   "level",
                                                                   "timestamp",
                                                                   "startTime",
                                                                   "endTime",
                                                                   "completionStartTime",
                                                                   "model",
                                                                   "providedModelName",
                                                                   "usageDetails",
                                                                   "usage",
                                                                   "inputUsage",
                                                                   "outputUsage",
                                                                   "promptTokens",
                                                                   "completionTokens",
                                                                   "costDetails",
                                                                   "totalCost",
                                                                   "calculatedTotalCost",
                                                                   "input",
                                                                   "metadata",
                                                                   "userId",
                                                                   "sessionId",
                                                                   "traceName",
                                                                   "release",
                                                                   "environment",
                                                                   "version",
                                                                   "promptName",
                                                                   "promptVersion"});

constexpr std::size_t column_of(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(langfuse_columns, name) -
                                  langfuse_columns.begin());
}

// An observation or a trace, from JSON or from a table.
class LangfuseRow {
 public:
  void take(Json object) {
    cells_ = {};
    object.for_each_member([&](std::string_view key, Json value) {
      auto known = places_.find(key);
      if (known == places_.end()) {
        const auto* column = std::ranges::find_if(
            langfuse_columns, [&](auto name) { return loadgen::same_name(name, key); });
        known = places_.emplace(key, column - langfuse_columns.begin()).first;
      }
      if (value && known->second < cells_.size())
        cells_.at(known->second) = {.present = true, .text = value.text(), .json = value};
    });
  }

  void take(const loadgen::Table& table) {
    for (std::size_t i = 0; Cell & cell : cells_) {
      cell = table[i++];
      cell.text = trim(cell.text);
      // The UI writes each cell as JSON, and ClickHouse has a null of its own.
      if (is_one_of(cell.text, {"", "null", "\\N"})) cell = {};
      if (cell.text.size() > 1 && cell.text.starts_with('"') && cell.text.ends_with('"'))
        cell.text = cell.text.substr(1, cell.text.size() - 2);
    }
  }

  [[nodiscard]] const Cell& operator[](std::string_view name) const {
    return cells_.at(column_of(name));
  }
  [[nodiscard]] std::string text(std::string_view name) const {
    const Cell& cell = (*this)[name];
    return cell.json && !cell.json.is_string() ? cell.json.dump() : std::string(trim(cell.text));
  }
  // It lasts until the next call.
  Json object(std::string_view name) {
    const Cell& cell = (*this)[name];
    if (cell.json.is_object() || cell.text.empty()) return cell.json;
    if (const Json parsed = parser_.parse(cell.text)) return parsed;
    std::string from_python(cell.text);
    std::ranges::replace(from_python, '\'', '"');
    return parser_.parse(from_python);
  }

 private:
  std::array<Cell, langfuse_columns.size()> cells_;
  std::map<std::string, std::size_t, std::less<>> places_;
  JsonParser parser_;
};

// ClickHouse quotes its 64-bit numbers. Langfuse has 0 for what it was not told.
std::optional<double> positive_in(Json json, std::string_view text = {}) {
  const auto number = json.amount() ? json.amount() : parse_decimal(json ? json.text() : text);
  return number > 0 && number <= 1e9 ? number : std::nullopt;
}

traces::TraceId trace_id_of(std::string_view text) {
  traces::TraceId id{};
  if (text.empty()) return id;
  std::string digits(text);
  std::erase(digits, '-');
  if (digits.size() != 2 * id.size() ||
      digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
    digits = fmt::format("{:016x}{:016x}", hash_of(text), hash_of(text, 1));
  for (std::size_t i = 0; i < id.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[(2 * i) + 2], id.at(i), 16);
  return id;
}

// Where a trace has no root, Langfuse may stand one in, named after the trace.
std::uint64_t observation_id_of(std::string_view text, std::string_view trace) {
  if (text.empty()) return 0;
  return text.starts_with("t-") && text.substr(2) == trace ? trace_itself : hash_of(text) | 2U;
}

bool is_observation(Json value) {
  return member(value, "traceId") && member(value, "startTime") && member(value, "id");
}

bool lists_observations(Json value) {
  const auto any_in = [](Json list) {
    bool found = false;
    list.for_each_item([&](Json item) { found = found || lists_observations(item); });
    return found;
  };
  return is_observation(value) || any_in(member(value, "observations")) ||
         any_in(member(value, "data"));
}

// A trace or a score.
bool is_other_langfuse_row(const std::function<bool(std::string_view)>& has) {
  return has("id") && has("timestamp") && !has("startTime") &&
         (has("htmlPath") || has("bookmarked") || has("projectId") ||
          (has("userId") && has("sessionId")));
}

class LangfuseReader {
 public:
  LangfuseReader(const InputFile& file, std::vector<std::string> attributes)
      : file_(file), attributes_(std::move(attributes)), run_(file, "langfuse", attributes_) {}

  void read_json() {
    constexpr std::size_t largest_page = std::size_t{2} << 30U;
    loadgen::RowReader rows(file_, {.max_row_bytes = largest_page, .python_numbers = true});
    rows_ = &rows;
    while (const std::optional<Json> value = rows.next_json()) {
      if (member(*value, "data").is_array()) {
        read_page(*value);
      } else {
        read_value(*value);
      }
    }
  }

  void read_table(const loadgen::Layout& layout) {
    loadgen::Table table(file_, layout, {langfuse_columns.begin(), langfuse_columns.end()});
    rows_ = &table.rows();
    while (table.next()) {
      row_.take(table);
      read_observation();
    }
  }

  void save(store::Database& into) && {
    if (!any_observation_ && any_other_) throw no_observations(file_);
    for (const auto& [number, page] : pages_) {
      if (number > 1 && !pages_.contains(number - 1)) export_.cuts.push_back(page.first);
      if (!page.is_last && !pages_.contains(number + 1)) export_.cuts.push_back(page.last);
    }
    // These pages go from the newest to the oldest, and only the last has no cursor.
    if (oldest_before_a_cursor_ &&
        !(oldest_on_a_last_page_ && oldest_on_a_last_page_ <= oldest_before_a_cursor_))
      export_.cuts.push_back(*oldest_before_a_cursor_);
    if (const std::int64_t cut = give_roots(run_.spans(), export_); cut > 0) {
      run_.note(
          {"cut_traces", fmt::format("The export may hold only a part of {}, and so each counts as "
                                     "unfinished. Put all its pages in one file, with no filter on "
                                     "observations.",
                                     count_of(cut, "trace"))});
    }
    std::move(run_).save(into);
  }

 private:
  struct Page {
    WallTime first, last;  // the starts of its observations
    bool is_last = false;
  };

  void read_page(Json json) {
    std::optional<Page> page;
    WallTime oldest = WallTime::max();
    member(json, "data").for_each_item([&](Json item) {
      const std::optional<WallTime> start = read_value(item);
      if (!start) return;
      if (!page) page = {.first = *start};
      page->last = *start;
      oldest = std::min(oldest, *start);
    });
    const Json meta = member(json, "meta");
    const auto keep_oldest = [&](std::optional<WallTime>& kept) {
      kept = std::min(oldest, kept.value_or(oldest));
    };
    if (const auto number = member(meta, "page").count()) {
      if (page) page->is_last = number >= member(meta, "totalPages").count();
      if (page) pages_[*number] = *page;
    } else if (member(meta, "cursor").text().empty()) {
      if (!page) oldest = WallTime::min();
      keep_oldest(oldest_on_a_last_page_);
    } else if (page) {
      keep_oldest(oldest_before_a_cursor_);
    }
  }

  // Gives its start, where it is an observation.
  std::optional<WallTime> read_value(Json value) {
    if (!value.is_object())
      throw rows_->error("this is neither an observation nor a trace.", export_observations);
    const Json trace = value["trace"].is_object() ? value["trace"] : value;
    row_.take(trace);
    if (row_["startTime"].present || !row_["timestamp"].present) return read_observation();
    any_other_ = true;
    if (!row_["traceId"].present) read_trace(row_.text("id"));
    const Json list = member(value.has("observations") ? value : trace, "observations");
    if (list.first().is_object()) export_.whole.insert(trace_id_of(row_.text("id")));
    list.for_each_item([&](Json item) {
      if (!item.is_object()) return;
      row_.take(item);
      read_observation();
    });
    return std::nullopt;
  }

  WallTime date(std::string_view column) {
    const std::string text = row_.text(column);
    if (text.empty()) return {};
    const auto moment = parse_date(text, DateOrder::day_first);
    if (moment && !moment->order_mattered) return moment->time;
    throw rows_->error(
        fmt::format("{} is \"{}\", which is not a date with its year first.", column,
                    printable(text, 60)),
        "Give the file as Langfuse wrote it, with times such as 2026-03-31T14:00:00.250Z.");
  }

  void read_trace(const std::string& id) {
    traces::Span& span = run_.builder().span();
    span.trace = trace_id_of(id);
    span.id = trace_itself;
    span.start = date(row_["timestamp"].present ? "timestamp" : "startTime");
    name_trace(span.trace, row_.text(row_["traceName"].blank() ? "name" : "traceName"));
    add_labels();
    run_.builder().end_span();
    run_.take_built();
  }

  void name_trace(const traces::TraceId& trace, const std::string& name) {
    std::string& kept = export_.names[trace];
    kept = std::max(kept, printable(name, traces::SpanBuilder::longest_name));
  }

  std::optional<WallTime> read_observation() {
    const std::string trace = row_.text("traceId");
    const std::string type = row_.text("type");
    const std::uint64_t id = observation_id_of(row_.text("id"), trace);
    const WallTime start = date("startTime");
    if (id == trace_itself) read_trace(trace);
    // An event takes no time, and one such as a user's rating may come long after the task.
    if (id == trace_itself || equals_ignoring_case(type, "event")) return start;
    any_observation_ = true;

    traces::SpanBuilder& builder = run_.builder();
    traces::Span& span = builder.span();
    span.trace = trace_id_of(trace);
    span.id = id;
    span.parent = observation_id_of(row_.text("parentObservationId"), trace);
    if (span.parent == trace_itself) span.parent = 0;
    span.name = row_.text("name");
    span.start = start;
    span.end = date("endTime");
    span.failed = equals_ignoring_case(row_.text("level"), "error");
    span.entry = equals_ignoring_case(row_.text("isRootObservation"), "true");
    if (!row_["traceName"].blank()) name_trace(span.trace, row_.text("traceName"));

    const std::string model = row_.text(row_["model"].blank() ? "providedModelName" : "model");
    // Older SDKs call an embedding a generation.
    add("langfuse.observation.type", contains(lower(model), "embed") ? "embedding" : type);
    add("langfuse.observation.model.name", model);
    add("langfuse.observation.input", row_.text("input"));
    // The unit of timeToFirstToken depends on the export, and that of a date does not.
    if (date("completionStartTime") != WallTime{})
      add("langfuse.observation.completion_start_time", row_.text("completionStartTime"));
    add_usage();
    add_labels();
    builder.end_span();
    run_.take_built();
    return start;
  }

  void add(std::string_view attribute, std::string_view text) {
    if (!text.empty()) run_.builder().add_attribute(attribute, {text});
  }

  [[nodiscard]] std::optional<double> first_positive(
      std::initializer_list<std::string_view> columns) const {
    for (const std::string_view column : columns) {
      if (const auto number = positive_in(row_[column].json, row_[column].text)) return number;
    }
    return std::nullopt;
  }

  void add_usage() {
    std::map<std::string, std::int64_t> counts;
    const auto keep = [&](std::string_view name, std::optional<double> count) {
      if (count) counts.emplace(name, std::llround(*count));
    };
    row_.object("usageDetails").for_each_member([&](std::string_view name, Json count) {
      if (name != "total") keep(name, positive_in(count));
    });
    const Json usage = row_.object("usage");
    if (counts.empty()) {
      keep("input", positive_in(usage["input"]));
      keep("output", positive_in(usage["output"]));
      keep("input", first_positive({"inputUsage", "promptTokens"}));
      keep("output", first_positive({"outputUsage", "completionTokens"}));
    }
    if (!counts.empty() && is_one_of(usage["unit"].text(), {"", "TOKENS"})) {
      std::string text;
      JsonWriter json(text);
      json.begin_object();
      for (const auto& [name, count] : counts) json.field(name, count);
      json.end_object();
      add("langfuse.observation.usage_details", text);
    }
    auto cost = first_positive({"totalCost", "calculatedTotalCost"});
    if (!cost) cost = positive_in(row_.object("costDetails")["total"]);
    if (cost) run_.builder().add_attribute("llm.cost.total", {.number = cost});
  }

  // Langfuse keeps an OpenTelemetry span's own attributes in its metadata.
  void add_labels() {
    add("langfuse.release", row_.text("release"));
    add("langfuse.environment", row_.text("environment"));
    if (attributes_.empty()) return;
    const Json metadata = row_.object("metadata");
    for (const std::string& name : attributes_) {
      if (traces::meaning_of(name) != nullptr &&
          traces::meaning_of(name)->fact != traces::Fact::tag)
        continue;
      const std::string_view key =
          std::string_view(name).substr(name.starts_with("metadata.") ? 9 : 0);
      for (const Json value :
           {metadata["resourceAttributes"][key], metadata["attributes"][key], metadata[key]}) {
        if (value && !value.is_object() && !value.is_array())
          add(name, value.is_string() ? std::string(value.text()) : value.dump());
      }
      std::string plain = name;
      std::erase(plain, '.');
      for (const std::string_view column :
           std::span(langfuse_columns).subspan(column_of("userId"))) {
        if (loadgen::same_name(column, plain)) add(name, row_.text(column));
      }
    }
  }

  InputFile file_;
  std::vector<std::string> attributes_;
  TraceRun run_;
  const loadgen::RowReader* rows_ = nullptr;
  LangfuseRow row_;
  LangfuseExport export_;
  std::map<std::int64_t, Page> pages_;
  std::optional<WallTime> oldest_before_a_cursor_, oldest_on_a_last_page_;
  bool any_observation_ = false, any_other_ = false;
};

loadgen::Layout langfuse_layout(const InputFile& file) {
  return loadgen::detect_layout(file, {"id", "traceId", "startTime", "timestamp", "userId"}, 2);
}

bool has_column(const loadgen::Layout& layout, std::string_view name) {
  return layout.kind == loadgen::Layout::Kind::delimited &&
         std::ranges::any_of(layout.header, [&](const std::string& column) {
           return loadgen::same_name(column, name);
         });
}

}  // namespace

bool has_langfuse_observations(const InputFile& file, Json first) {
  if (first) return lists_observations(first);
  const loadgen::Layout layout = langfuse_layout(file);
  return has_column(layout, "id") && has_column(layout, "traceId") &&
         has_column(layout, "startTime");
}

bool read_langfuse_file(const InputFile& file, Json first,
                        const std::vector<std::string>& attributes, store::Database& into) {
  const loadgen::Layout layout = langfuse_layout(file);
  if (!has_langfuse_observations(file, first)) {
    const Json page = member(first, "data");
    const Json row = page.is_array() ? page.first() : first;
    const bool empty_page = page.is_array() && !row && member(first, "meta").is_object();
    const bool other_rows = is_other_langfuse_row([&](std::string_view name) {
      bool found = has_column(layout, name);
      row.for_each_member([&](std::string_view key, Json /*value*/) {
        found = found || loadgen::same_name(key, name);
      });
      return found;
    });
    if (!other_rows && !empty_page) return false;
    // JSON may go on to have observations.
    if (!first) throw no_observations(file);
  }
  LangfuseReader reader(file, attributes);
  if (first) {
    reader.read_json();
  } else {
    reader.read_table(layout);
  }
  std::move(reader).save(into);
  return true;
}

}  // namespace tokenpace::imports
