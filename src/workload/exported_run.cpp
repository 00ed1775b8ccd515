#include "workload/exported_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/dates.h"
#include "core/text.h"
#include "core/units.h"

namespace tokenpace {
namespace {

constexpr const char* fix = "Give a file that --records or tokenpace runs export wrote.";
enum Name : std::uint8_t { run_id, source, conditions, first_of_record };

std::vector<std::string_view> names() {
  std::vector<std::string_view> all{"run", "source", "conditions"};
  const Record any;
  Record::fields(any, [&](std::string_view name, const auto& /*field*/) { all.push_back(name); });
  return all;
}

// A cell has no type of its own, and tools that pass JSON on change its types, so a value takes
// that of its field.
template <class T>
bool read_field(const Table::Field& cell, std::optional<double> number, T& field) {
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

Error misfit(const Table& table, std::string_view name, const Table::Field& cell) {
  return table.error(
      fmt::format("{} cannot be {}.", name,
                  printable(cell.json ? cell.json.dump() : std::string(cell.text), 60)),
      fix);
}

Record read_record(const Table& table) {
  constexpr std::array<std::string_view, 5> needed{"result", "id", "position", "status",
                                                   "started_at"};
  Record record;
  std::size_t place = first_of_record;
  Record::fields(record, [&](std::string_view name, auto& field) {
    const Table::Field& cell = table[place];
    if (!cell.json && cell.text.empty() && std::ranges::count(needed, name) > 0) {
      throw table.error(fmt::format("this record has no {}.", name), fix);
    }
    if (!read_field(cell, table.number(place++), field)) throw misfit(table, name, cell);
  });
  return record;
}

Conditions read_conditions(const Table& table) {
  JsonParser parser;
  const Table::Field& cell = table[conditions];
  const Json json = cell.json.is_object() ? cell.json : parser.parse(cell.text);
  if (!json["target"].is_string()) throw table.error("this record has no conditions.", fix);
  Conditions read;
  Conditions::fields(read, [&](std::string_view name, auto& field) {
    const Table::Field own{.text = json[name].text(), .json = json[name]};
    if (json.has(name) && !own.json) from_value({}, field);
    if (!read_field(own, own.text.empty() ? own.json.amount() : parse_decimal(own.text), field))
      throw misfit(table, name, own);
  });
  return read;
}

}  // namespace

ExportedRun::ExportedRun(const std::string& path)
    : file_(path), layout_(detect_layout(file_, names(), 4)) {
  if (layout_.kind == Layout::Kind::lines)
    throw file_.error(1, "this is not a file of records.", fix);
  Table table(file_, layout_, names());
  std::vector<std::vector<bool>> seen;
  while (table.next()) {
    const Record record = read_record(table);
    const Key key{printable(table[run_id].text, 60), record.result};
    const std::size_t index = std::ranges::find(keys_, key) - keys_.begin();
    if (index == keys_.size()) {
      if (keys_.empty())
        run_ = {.id = key.first,
                .source = printable(table[source].text, 60),
                .started_at = record.started_at};
      keys_.push_back(key);
      seen.emplace_back();
      ResultInfo& info = results_.emplace_back(
          ResultInfo{static_cast<std::int64_t>(index), read_conditions(table)});
      // A file does not say how its run ended, so it is taken to have ended as planned.
      info.ending = info.conditions.stop == StopRule::decided ? Ending::decided : Ending::limit;
    }
    if (record.status == Status::cancelled) results_[index].ending = Ending::interrupted;
    constexpr std::int64_t most_requests = 2'000'000'000;
    const auto position = static_cast<std::size_t>(std::min(record.position, most_requests));
    seen[index].resize(std::max(seen[index].size(), position + 1));
    if (seen[index][position])
      throw table.error("this record is in the file twice.", "Remove the copy.");
    seen[index][position] = true;
  }
  if (results_.empty()) throw Error(fmt::format("{} holds no record.", path), fix);
}

void ExportedRun::for_each_record(std::int64_t result,
                                  const std::function<void(const Record&)>& visit) const {
  const Key& key = keys_.at(result);
  Table table(file_, layout_, names());
  while (table.next()) {
    if (printable(table[run_id].text, 60) != key.first) continue;
    if (Record record = read_record(table); record.result == key.second) {
      record.result = result;
      visit(record);
    }
  }
}

}  // namespace tokenpace
