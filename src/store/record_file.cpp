#include "store/record_file.h"

#include <fmt/ranges.h>

#include "base/cells.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "model/annotations.h"

namespace tokenpace::store {
namespace {

constexpr std::size_t flush_bytes = std::size_t{1} << 20U;

std::string context_of(const Run& run, const ResultInfo& result, RecordFile::Written written,
                       std::span<const ResultInfo> empty_results) {
  std::string out;
  JsonWriter json(out);
  const auto write = [&](const ResultInfo& info) {
    json.key("ending").value(written == RecordFile::Written::live ? Value{}
                                                                  : to_value(info.ending));
    json.key("probes").raw(fields_json(info.probes)).key("notes").raw(to_json(info.notes));
  };
  json.begin_object().field("started_at", run.started_at).field("command", run.command);
  // A record's tags then include its client's.
  if (result.conditions.route) json.key("tags").raw(to_json(run.tags));
  write(result);
  json.objects("empty_results", empty_results, [&](const ResultInfo& info) {
    json.field("result", info.index).key("conditions").raw(to_json(info.conditions));
    write(info);
  });
  json.end_object();
  return out;
}

}  // namespace

RecordFile::RecordFile(const std::string& path, bool force_csv)
    : file_(path), csv_(force_csv || lower(path).ends_with(".csv")) {
  if (csv_)
    pending_ = fmt::format("run,source,conditions,tags,{},context\n",
                           fmt::join(field_names<Record>(), ","));
}

void RecordFile::begin_result(const Run& run, const ResultInfo& result, Written written,
                              std::span<const ResultInfo> empty_results) {
  run_ = run;
  conditions_ = to_json(result.conditions);
  context_ = context_of(run, result, written, empty_results);
  frame(std::nullopt);
}

void RecordFile::frame(const std::optional<std::string>& request_tags) {
  request_tags_ = request_tags;
  const std::string tags = to_json(with_request_tags(run_.tags, request_tags));
  opening_.clear();
  if (csv_) {
    for (const std::string& cell : {run_.id, run_.source, conditions_, tags}) {
      append_cell(opening_, cell);
    }
    closing_.clear();
    append_cell(closing_, context_);
    closing_.back() = '\n';
    return;
  }
  JsonWriter(opening_).begin_object().text("run", run_.id).text("source", run_.source);
  opening_ += ',';
  closing_ = R"(,"conditions":)" + conditions_ + R"(,"tags":)" + tags + R"(,"context":)" +
             context_ + "}\n";
}

void RecordFile::add(const Record& record) {
  if (record.request_tags != request_tags_) frame(record.request_tags);
  pending_ += opening_;
  if (csv_) {
    Record::fields(record, [&](std::string_view /*name*/, const auto& field) {
      append_cell(pending_, to_value(field));
    });
  } else {
    JsonWriter(pending_).fields(record);
  }
  pending_ += closing_;
  if (pending_.size() >= flush_bytes) flush();
}

void RecordFile::flush() {
  file_.write(pending_);
  pending_.clear();
}

}  // namespace tokenpace::store
