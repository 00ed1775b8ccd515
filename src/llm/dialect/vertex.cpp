#include "llm/dialect/vertex.h"

#include <fmt/format.h>

#include "base/json_writer.h"

namespace tokenpace::llm::vertex {

std::optional<Api> api_of_publisher(std::string_view base) {
  if (base.ends_with("/publishers/anthropic")) return Api::anthropic;
  return base.ends_with("/publishers/google") ? std::optional(Api::gemini) : std::nullopt;
}

bool serves_claude(const Target& target) {
  return target.api == Api::anthropic && contains(target.url.path, "/publishers/anthropic");
}

std::string claude_path(std::string_view model, bool stream) {
  return fmt::format("/models/{}:{}", percent_encoded(model, "@"),
                     stream ? "streamRawPredict" : "rawPredict");
}

std::optional<PathCall> read_claude_path(std::string_view path) {
  constexpr std::string_view collection = "/models/";
  const bool stream = path.ends_with(":streamRawPredict");
  const std::size_t models = path.rfind(collection);
  if ((!stream && !path.ends_with(":rawPredict")) || models == std::string_view::npos ||
      api_of_publisher(path.substr(0, models)) != Api::anthropic)
    return std::nullopt;
  const std::size_t name = models + collection.size();
  return PathCall{path.substr(0, models), path.substr(name, path.rfind(':') - name), stream};
}

std::string claude_body(const JsonObject& body, bool counts_tokens, std::string_view version) {
  // Vertex has a name of its own for the first version.
  if (version.empty() || version == dialect_of(Api::anthropic).version) version = claude_version;
  std::vector<BodyField> changes;
  if (!counts_tokens) changes.push_back({"model", ""});
  if (!body["anthropic_version"]) changes.push_back({"anthropic_version", json_string(version)});
  return with_members(body, changes);
}

CountRequest fitted(CountRequest request, const Target& target) {
  const JsonObject body = scan_object(request.body);
  if (serves_claude(target)) {
    return {path_under_base(target, claude_counting_path), claude_body(body, true), request.member};
  }
  const JsonSpan prompt = body["generateContentRequest"];
  if (prompt && contains(target.url.path, "/publishers/google"))
    request.body = with_members(scan_object(prompt.raw()), std::array{BodyField{"model", ""}});
  return request;
}

}  // namespace tokenpace::llm::vertex
