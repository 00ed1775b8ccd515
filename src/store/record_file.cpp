#include "store/record_file.h"

#include "core/json_writer.h"
#include "core/text.h"

namespace tokenpace {
namespace {

constexpr std::size_t flush_bytes = std::size_t{1} << 20U;

void append_cell(std::string& out, const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) {
    if (!std::holds_alternative<std::monostate>(value)) JsonWriter(out).value(value);
  } else if (text->find_first_of(",\"\r\n") == std::string::npos) {
    out += *text;
  } else {
    out += '"';
    for (const char c : *text) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }
  out += ',';
}

}  // namespace

RecordFile::RecordFile(const std::string& path, bool force_csv)
    : file_(path), csv_(force_csv || lower(path).ends_with(".csv")) {
  if (!csv_) return;
  pending_ = "run,source,conditions,tags";
  const Record any;
  Record::fields(any, [&](std::string_view name, const auto& /*field*/) {
    pending_.append(",").append(name);
  });
  pending_ += '\n';
}

void RecordFile::begin_result(const Run& run, const Conditions& conditions) {
  opening_.clear();
  if (csv_) {
    for (const std::string& cell : {run.id, run.source, to_json(conditions), to_json(run.tags)}) {
      append_cell(opening_, cell);
    }
    return;
  }
  JsonWriter(opening_).begin_object().text("run", run.id).text("source", run.source);
  opening_ += ',';
  closing_ = R"(,"conditions":)" + to_json(conditions) + R"(,"tags":)" + to_json(run.tags) + "}\n";
}

void RecordFile::add(const Record& record) {
  pending_ += opening_;
  if (csv_) {
    Record::fields(record, [&](std::string_view /*name*/, const auto& field) {
      append_cell(pending_, to_value(field));
    });
    pending_.back() = '\n';
  } else {
    JsonWriter(pending_).fields(record);
    pending_ += closing_;
  }
  if (pending_.size() >= flush_bytes) flush();
}

void RecordFile::flush() {
  file_.write(pending_);
  pending_.clear();
}

}  // namespace tokenpace
