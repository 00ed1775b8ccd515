#include "gateway/techniques/batch/input.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::gateway::batch {
namespace {

std::string error_json(std::optional<std::int64_t> line, std::string_view code,
                       std::string_view message) {
  std::string out;
  JsonWriter(out)
      .begin_object()
      .text("code", code)
      .text("message", message)
      .field("line", line)
      .end_object();
  return out;
}

}  // namespace

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string_view request_in(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return trim(line);
}

std::string errors_json(std::string_view code, std::string_view message) {
  return "[" + error_json(std::nullopt, code, message) + "]";
}

void InputCheck::fault(std::optional<std::int64_t> line, std::string_view code,
                       const std::string& message) {
  if (std::ssize(errors_) < most_errors) errors_.push_back(error_json(line, code, message));
}

void InputCheck::read(const Line& line) {
  ++total_;
  const JsonObject request = scan_object(line.text);
  if (!request || !is_utf8(line.text)) {
    fault(line.place, "invalid_json_line", "This line is not one JSON object in UTF-8.");
    return;
  }
  const std::string id = request["custom_id"].text();
  if (id.empty()) {
    fault(line.place, "missing_custom_id", "Give this line a custom_id, as a string.");
  } else if (!ids_.insert(id).second) {
    fault(line.place, "duplicate_custom_id",
          fmt::format("An earlier line has the custom_id {}.", printable(id, 100)));
  }
  if (!request["method"].is("POST"))
    fault(line.place, "invalid_method", "The method must be POST.");
  if (!request["url"].is(endpoint_))
    fault(line.place, "invalid_url",
          fmt::format("The url must be the batch's endpoint, {}.", endpoint_));
  if (!request["body"].is_object()) {
    fault(line.place, "invalid_body", "The body must be an object.");
    return;
  }
  const std::string model = printable(request["body"]["model"].text(), 200);
  const std::optional<BatchRoute> route = routes_(model);
  if (!route) {
    fault(line.place, "model_not_found",
          fmt::format("No route with a batch table serves the model \"{}\".", model));
  } else if (route_ && route->route != route_->route) {
    fault(line.place, "mismatched_model",
          fmt::format("A batch is for one route, and an earlier line is for {}.", route_->route));
  } else {
    route_ = route;
  }
}

void InputCheck::conclude(Job& job) {
  if (total_ == 0) fault(std::nullopt, "empty_file", "The file has no requests.");
  if (total_ > most_requests)
    fault(std::nullopt, "too_many_requests",
          fmt::format("A batch takes at most {} requests.", most_requests));
  if (errors_.empty()) {
    job.total = total_;
    job.route = route_->route;
    job.via_provider = route_->via_provider;
    return;
  }
  job.stage = Stage::failed;
  job.ended_at = job.created_at;
  job.errors = "[" + join(errors_, ",") + "]";
}

}  // namespace tokenpace::gateway::batch
