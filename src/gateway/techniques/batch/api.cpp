#include "gateway/techniques/batch/api.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_writer.h"
#include "base/text.h"
#include "net/form.h"

namespace tokenpace::gateway::batch {
namespace {

constexpr std::size_t most_lines = 1'000'000, most_metadata_bytes = 16'384;
constexpr std::int64_t most_open_jobs = 1'000;

Reply refusal(int status, std::string code, std::string message) {
  return {.problem = llm::Problem{status, std::move(code), std::move(message)}};
}

Reply not_found(std::string_view what, std::string_view id) {
  return refusal(404, fmt::format("{}_not_found", what),
                 fmt::format("You have no {} {}.", what, printable(id, 100)));
}

Reply no_disk_space() {
  return refusal(400, "storage_full",
                 "Your files would take more than your share of the gateway's disk. Delete some.");
}

std::string parameter(const Call& call, std::string_view name) {
  for (const std::string_view pair : split(call.query, '&')) {
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return std::string(pair.substr(name.size() + 1));
  }
  return {};
}

std::int64_t limit_of(const Call& call, std::int64_t usual, std::int64_t most) {
  const std::string text = parameter(call, "limit");
  return std::clamp<std::int64_t>(JsonSpan(text).count().value_or(usual), 1, most);
}

template <class Item>
Reply page_of(std::span<const Item> items, std::int64_t limit) {
  Reply reply;
  JsonWriter json(reply.json);
  json.begin_object().text("object", "list").field("has_more", std::ssize(items) > limit);
  items = items.first(std::min(items.size(), static_cast<std::size_t>(limit)));
  if (!items.empty()) json.text("first_id", items.front().id).text("last_id", items.back().id);
  json.key("data").begin_array();
  for (const Item& item : items) json.raw(to_json(item));
  json.end_array().end_object();
  return reply;
}

Reply upload(BatchStore& batch_store, const Call& call) {
  auto form = *net::parse_form(call.content_type, call.body);
  if (!form.contains("file"))
    return refusal(400, "missing_file", "The form has no part named file.");
  const net::FormPart& part = form["file"];
  if (std::cmp_greater(std::ranges::count(part.content, '\n'), most_lines))
    return refusal(400, "too_many_requests",
                   fmt::format("A batch takes at most {} requests.", InputCheck::most_requests));
  File file{new_id(file_prefix),      call.owner,   part.file_name, "batch",
            std::ssize(part.content), seconds_now()};
  if (const auto kept = form.find("expires_after[seconds]"); kept != form.end()) {
    const auto seconds = JsonSpan(kept->second.content).count();
    if (!(seconds > 0))
      return refusal(400, "invalid_expiry", "expires_after needs a number of seconds.");
    file.expires_at = file.created_at + *seconds;
  }
  if (!batch_store.has_space(call.owner, file.bytes)) return no_disk_space();
  batch_store.add_file(file, part.content);
  return {to_json(file)};
}

Reply list_files(const BatchStore& batch_store, const Call& call) {
  const std::int64_t limit = limit_of(call, 10'000, 10'000);
  return page_of<File>(
      batch_store.files(call.owner, {.purpose = parameter(call, "purpose"),
                                     .after = parameter(call, "after"),
                                     .oldest_first = parameter(call, "order") == "asc",
                                     .most = limit + 1}),
      limit);
}

Reply create(BatchStore& batch_store, const Call& call, const BatchRouteLookup& route_for_model) {
  const JsonObject body = scan_object(call.body);
  Job job{.id = new_id(job_prefix),
          .owner = call.owner,
          .input_file = body["input_file_id"].text(),
          .endpoint = body["endpoint"].text(),
          .created_at = seconds_now(),
          .outputs_kept_s = body["output_expires_after"]["seconds"].count()};
  const auto file = batch_store.file(job.input_file, call.owner);
  if (!file) return not_found("file", job.input_file);
  if (file->purpose != "batch")
    return refusal(400, "invalid_file", "The input file's purpose must be batch.");
  const std::vector<std::string> endpoints{"/v1/chat/completions", "/v1/completions",
                                           "/v1/responses", "/v1/embeddings"};
  if (std::ranges::count(endpoints, job.endpoint) == 0)
    return refusal(400, "invalid_endpoint",
                   fmt::format("The endpoint must be one of {}.", join(endpoints, ", ")));
  if (!body["completion_window"].is("24h"))
    return refusal(400, "invalid_window", "The completion_window must be 24h.");
  if (const JsonSpan metadata = body["metadata"]) {
    job.metadata = on_one_line(metadata.raw());
    if (!metadata.is_object() || job.metadata->size() > most_metadata_bytes)
      return refusal(400, "invalid_metadata", "The metadata must be an object of at most 16 KB.");
  }
  if (body["output_expires_after"] && !(job.outputs_kept_s > 0))
    return refusal(400, "invalid_expiry", "output_expires_after needs a number of seconds.");
  if (batch_store.count_open_jobs(call.owner) >= most_open_jobs)
    return refusal(429, "too_many_batches",
                   fmt::format("You have {} batches under way. Wait for one to end, or cancel one.",
                               most_open_jobs));
  if (!batch_store.has_space(call.owner, file->bytes)) return no_disk_space();
  InputCheck check(job.endpoint, route_for_model);
  batch_store.add_job(
      job, [&](const Line& line) { check.read(line); }, [&] { check.conclude(job); });
  return {to_json(job)};
}

Reply about_file(BatchStore& batch_store, const Call& call, const std::string& id,
                 std::string_view action) {
  const auto file = batch_store.file(id, call.owner);
  if (!file) return not_found("file", id);
  if (call.method == "GET" && action.empty()) return {to_json(*file)};
  if (call.method == "GET" && action == "/content") return {.download = file};
  if (call.method != "DELETE" || !action.empty())
    return refusal(405, "invalid_method", "A file can be read or deleted.");
  batch_store.delete_file(id);
  return {fmt::format(R"({{"id":"{}","object":"file","deleted":true}})", id)};
}

Reply about_job(BatchStore& batch_store, const Call& call, const std::string& id,
                std::string_view action) {
  const auto job = batch_store.job(id);
  if (!job || job->owner != call.owner) return not_found("batch", id);
  if (call.method == "GET" && action.empty()) return {to_json(*job)};
  if (call.method != "POST" || action != "/cancel")
    return refusal(405, "invalid_method", "A batch can be read or cancelled.");
  if (job->ended_at && job->stage != Stage::cancelled)
    return refusal(400, "batch_ended",
                   fmt::format("The batch has already ended, as {}.", name_of(job->stage)));
  batch_store.cancel(id, seconds_now());
  return {to_json(*batch_store.job(id))};
}

}  // namespace

bool is_ours(const Call& call) {
  if (call.path.starts_with(fmt::format("/files/{}", file_prefix)) ||
      call.path.starts_with(fmt::format("/batches/{}", job_prefix)))
    return true;
  if (call.method == "GET") {
    const std::string purpose = parameter(call, "purpose");
    return call.path == "/batches" ||
           (call.path == "/files" && (purpose.empty() || purpose.starts_with("batch")));
  }
  if (call.method != "POST") return false;
  if (call.path == "/batches")
    return scan_object(call.body)["input_file_id"].escaped().starts_with(file_prefix);
  auto form = call.path == "/files" ? net::parse_form(call.content_type, call.body) : std::nullopt;
  return form && (*form)["purpose"].content == "batch";
}

Reply answer(BatchStore& batch_store, const Call& call, const BatchRouteLookup& route_for_model) {
  const bool reads = call.method == "GET";
  if (call.path == "/files")
    return reads ? list_files(batch_store, call) : upload(batch_store, call);
  if (call.path == "/batches") {
    const std::int64_t limit = limit_of(call, 20, 100);
    return reads ? page_of<Job>(batch_store.jobs(call.owner, parameter(call, "after"), limit + 1),
                                limit)
                 : create(batch_store, call, route_for_model);
  }
  const std::string_view rest = call.path.substr(call.path.find('/', 1) + 1);
  const std::string id(rest.substr(0, rest.find('/')));
  const std::string_view action = rest.substr(id.size());
  return id.starts_with(file_prefix) ? about_file(batch_store, call, id, action)
                                     : about_job(batch_store, call, id, action);
}

}  // namespace tokenpace::gateway::batch
