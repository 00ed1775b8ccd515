#include "store/import/own_export.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cmath>

#include <map>
#include "base/cells.h"
#include "base/dates.h"
#include "base/lists.h"
#include "base/text.h"
#include "base/units.h"
#include "loadgen/workload/table.h"
#include "model/budget.h"
#include "store/import/ranges.h"

namespace tokenpace::imports {
namespace {

constexpr const char* fix =
    "Give a file that --records or tokenpace runs export wrote, the per-request results of "
    "vLLM, SGLang, AIPerf or GuideLLM, or traces in OTLP or from Langfuse.";
enum Name : std::uint8_t { run_id, source, conditions, tags, context, first_of_record };

std::vector<std::string_view> names() {
  std::vector<std::string_view> all{"run", "source", "conditions", "tags", "context"};
  append_all(all, field_names<Record>());
  return all;
}

// A cell has no type of its own, and tools that pass JSON on change its types, so a value takes
// that of its field.
template <class T>
bool read_field(const loadgen::Table::Field& cell, std::optional<double> number, T& field) {
  if (!cell.json && cell.text.empty()) return true;
  const Value value = cell.json ? cell.json.value() : Value{std::string(cell.text)};
  const bool negative = cell.json && !cell.json.is_string() && cell.json.dump().starts_with('-');
  if (from_value(value, field)) return !negative;
  const std::string word = lower(cell.text);
  if (word == "true" || word == "false") return from_value(Value{word == "true"}, field);
  if (const auto moment = parse_date(cell.text, DateOrder::day_first);
      moment && !moment->order_mattered) {
    return from_value(to_value(moment->time), field);
  }
  if (!number || *number < 0 || *number > 1e16) return false;
  return from_value(Value{*number}, field) ||
         (*number == std::floor(*number) &&
          from_value(Value{static_cast<std::int64_t>(*number)}, field));
}

Error misfit(const loadgen::Table& table, std::string_view name,
             const loadgen::Table::Field& cell) {
  return table.error(
      fmt::format("{} cannot be {}.", name,
                  printable(cell.json ? cell.json.dump() : std::string(cell.text), 60)),
      fix);
}

// Only a file that has a context escapes its spreadsheet formulas.
std::string_view text_of(const loadgen::Table& table, std::size_t place) {
  const loadgen::Table::Field& cell = table[place];
  return !cell.json && table[context].present ? without_formula_escape(cell.text) : cell.text;
}

// What is stored is shown, so it must hold no terminal control codes.
void make_safe(auto& object) {
  std::remove_reference_t<decltype(object)>::fields(
      object, [](std::string_view /*name*/, auto& field) {
        using Field = std::remove_reference_t<decltype(field)>;
        if constexpr (std::is_same_v<Field, std::string>) field = printable(field);
        if constexpr (std::is_same_v<Field, std::optional<std::string>>) {
          if (field) field = printable(*field);
        }
      });
}

Record read_record(const loadgen::Table& table) {
  constexpr std::array<std::string_view, 5> needed{"result", "id", "position", "status",
                                                   "started_at"};
  Record record;
  std::size_t place = first_of_record;
  Record::fields(record, [&](std::string_view name, auto& field) {
    loadgen::Table::Field cell = table[place];
    if (!cell.json) cell.text = text_of(table, place);
    if (!cell.json && cell.text.empty() && std::ranges::count(needed, name) > 0) {
      throw table.error(fmt::format("this record has no {}.", name), fix);
    }
    if (!read_field(cell, table.number(place++), field)) throw misfit(table, name, cell);
    if (in_range(name, field)) return;
    // Earlier releases kept whatever a server claimed.
    if (!name.starts_with("server_") && name != "cost_usd") throw misfit(table, name, cell);
    field = {};
  });
  // Spans time only some of a wait.
  const bool traced = record.untimed == true || record.task_ms;
  if (record.status == Status::ok && !traced && (!record.ttft_ms || !record.total_ms))
    throw table.error("this record is ok, but has no ttft_ms or no total_ms.", fix);
  make_safe(record);
  return record;
}

Conditions read_conditions(const loadgen::Table& table, Json json) {
  if (!json.has("target")) throw table.error("this record has no conditions.", fix);
  Conditions read;
  Conditions::fields(read, [&](std::string_view name, auto& field) {
    const loadgen::Table::Field own{.text = json[name].text(), .json = json[name]};
    if (json.has(name) && !own.json) read.forget(name);
    if (!read_field(own, own.text.empty() ? own.json.amount() : parse_decimal(own.text), field) ||
        !in_range(name, field))
      throw misfit(table, name, own);
  });
  make_safe(read);
  try {
    if (read.budget) parse_budget(*read.budget);
  } catch (const Error& error) {
    throw table.error(error.what(), fix);
  }
  return read;
}

// In blocks, so that one large number costs no more memory than a small one.
constexpr std::int64_t numbers_in_a_block = 1'024;
using Seen = std::map<std::int64_t, std::bitset<numbers_in_a_block>>;

// A result, and what its records have shown so far.
struct Part {
  ResultInfo info;
  bool ending_stated = false, any_cancelled = false;
  Seen positions, ids;
  std::int64_t requests = 0;
};

Part part_of(const loadgen::Table& table, std::int64_t index, Json its_conditions, Json about) {
  Part part{.info = {.index = index,
                     .conditions = read_conditions(table, its_conditions),
                     .notes = warnings_in(about["notes"])}};
  about["probes"].read_fields(part.info.probes);
  Probes::fields(part.info.probes, [](std::string_view name, auto& field) {
    if (!in_range(name, field)) field.reset();
  });
  for (Warning& note : part.info.notes) make_safe(note);
  part.ending_stated = from_value(about["ending"].value(), part.info.ending);
  return part;
}

// A file that was written as its run went on cannot say how that ended.
StopReason likely_ending(const Part& part) {
  const Conditions& planned = part.info.conditions;
  if (part.any_cancelled) return StopReason::interrupted;
  if (planned.stop == StopRule::decided) return StopReason::decided;
  const bool by_count = planned.stop == StopRule::fixed && !planned.max_duration_ms &&
                        !planned.has_tasks() && !planned.purpose && !planned.stop_on_fail;
  return by_count && part.requests < planned.max_requests ? StopReason::unfinished
                                                          : StopReason::limit;
}

class Reader {
 public:
  Reader(const InputFile& file, const loadgen::Layout& layout, store::Database& into)
      : table_(file, layout, names()), into_(into) {}

  // False where there was no record.
  bool read() {
    constexpr std::size_t batch_size = 1'000;
    while (table_.next()) {
      Record record = read_record(table_);
      const std::string id = printable(printable(text_of(table_, run_id)), 60);
      if (present_ == nullptr || id != present_->run.id || batch_.size() == batch_size) flush();
      present_ = &run_named(id, record);
      Part& part = part_for(record.result);
      check_new(part.positions, record.position);
      check_new(part.ids, record.id);
      part.requests += record.warmup ? 0 : 1;
      part.any_cancelled = part.any_cancelled || record.status == Status::cancelled;
      batch_.push_back(std::move(record));
    }
    flush();
    for (auto& [id, found] : runs_) {
      for (auto& [index, part] : found.parts) {
        if (!part.ending_stated) part.info.ending = likely_ending(part);
        into_.save(found.run, {&part.info, 1}, {});
      }
    }
    return !runs_.empty();
  }

 private:
  struct Found {
    Run run;
    std::map<std::int64_t, Part> parts;
  };

  // In CSV, a cell holds its JSON as text.
  Json object(Name name) {
    const loadgen::Table::Field& cell = table_[name];
    if (cell.json.is_object() || cell.text.empty()) return cell.json;
    const Json parsed = parsers_.at(name).parse(cell.text);
    if (!parsed.is_object()) throw misfit(table_, names().at(name), cell);
    return parsed;
  }

  Found& run_named(const std::string& id, const Record& first) {
    const auto [place, is_new] = runs_.try_emplace(id);
    if (!is_new) return place->second;
    if (id.empty() || id == "last" || id == "all" || id.find_first_of(":./") != std::string::npos)
      throw table_.error(fmt::format("a run's id cannot be \"{}\".", id), fix);
    Run& run = place->second.run;
    run = {.id = id,
           .source = printable(printable(text_of(table_, source)), 60),
           .started_at = first.started_at};
    const Json about = object(context);
    for (const auto& [key, value] : tags_in(about["tags"] ? about["tags"] : object(tags)))
      run.tags[printable(key)] = printable(value);
    read_field({.text = about["started_at"].text(), .json = about["started_at"]}, {},
               run.started_at);
    if (!in_range("started_at", run.started_at)) run.started_at = first.started_at;
    if (about["command"].is_string()) run.command = printable(about["command"].text());
    about["empty_results"].for_each_item([&](Json empty) {
      const std::int64_t index = empty["result"].count().value_or(0);
      place->second.parts.emplace(index, part_of(table_, index, empty["conditions"], empty));
    });
    return place->second;
  }

  Part& part_for(std::int64_t index) {
    const auto found = present_->parts.find(index);
    if (found != present_->parts.end()) return found->second;
    return present_->parts[index] = part_of(table_, index, object(conditions), object(context));
  }

  void check_new(Seen& seen, std::int64_t number) const {
    constexpr std::int64_t most_requests = 2'000'000'000;
    if (number > most_requests)
      throw table_.error("this record's id or position is too large.", fix);
    auto bit = seen[number / numbers_in_a_block][number % numbers_in_a_block];
    if (bit) throw table_.error("this record is in the file twice.", "Remove the copy.");
    bit = true;
  }

  void flush() {
    if (present_ != nullptr) into_.save(present_->run, {}, batch_);
    batch_.clear();
  }

  loadgen::Table table_;
  store::Database& into_;
  std::array<JsonParser, first_of_record> parsers_;
  std::map<std::string, Found> runs_;
  Found* present_ = nullptr;
  std::vector<Record> batch_;
};

}  // namespace

bool is_export_of_tasks(const InputFile& file) {
  const std::vector<std::string_view> columns{"conditions", "source", "api",
                                              "stages",     "spans",  "step"};
  const loadgen::Layout layout = loadgen::detect_layout(file, columns, 4);
  if (layout.kind == loadgen::Layout::Kind::lines) return false;
  for (loadgen::Table table(file, layout, columns); table.next() && table[0].present;) {
    if (table[2].text == task_api || !table[3].blank() || !table[4].blank() || table.number(5) > 0)
      return true;
  }
  return false;
}

void read_own_export(const InputFile& file, store::Database& into) {
  const loadgen::Layout layout = loadgen::detect_layout(file, names(), 4);
  if (layout.kind == loadgen::Layout::Kind::lines)
    throw file.error(1, "this is not a file of records.", fix);
  if (!Reader(file, layout, into).read())
    throw Error(fmt::format("{} holds no record.", file.path()), fix);
}

}  // namespace tokenpace::imports
