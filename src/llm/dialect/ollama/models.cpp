// What Ollama's clients ask before they chat, answered for targets that are not Ollama.
#include <fmt/format.h>

#include "base/hash.h"
#include "base/text.h"
#include "llm/dialect/ollama/ollama.h"

namespace tokenpace::llm::ollama {
namespace {

// Clients require these members. Ollama too leaves them empty for a model that runs elsewhere.
constexpr std::string_view no_details =
    R"({"parent_model":"","format":"","family":"","families":null,"parameter_size":"",)"
    R"("quantization_level":""})";

// The release whose API is translated. Clients compare it with the oldest that they support.
constexpr std::string_view api_version = "0.24.0";

}  // namespace

std::string model_list(std::span<const std::string> names, WallTime since) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("models").begin_array();
  for (const std::string& name : names) {
    json.begin_object().text("name", name).text("model", name).field("modified_at", since);
    // Ollama's own command line shows a digest's first 12 characters, and fails on a shorter one.
    json.field("size", std::int64_t{0}).text("digest", fmt::format("{:016x}", hash_of(name)));
    json.key("details").raw(no_details).end_object();
  }
  json.end_array().end_object();
  return out;
}

bool only_loads_model(std::string_view body) {
  if (contains(body, "\"role\"")) return false;
  const JsonObject request = scan_object(body);
  const JsonSpan messages = request["messages"];
  return request && (!messages || (messages.is_array() && messages.items().empty()));
}

std::optional<std::string> own_reply(std::string_view path, const JsonObject& body,
                                     std::string_view refusal) {
  // Ollama itself has said that it lacks the model, and the client may go on to pull it.
  if (scan_object(refusal)["error"].escaped().starts_with("model ")) return std::nullopt;
  if (path == "/api/version") return fmt::format(R"({{"version":"{}"}})", api_version);
  if (path == "/api/ps") return R"({"models":[]})";
  // These are what the gateway translates. A target refuses what its model cannot do.
  if (path == "/api/show")
    return fmt::format(
        R"({{"details":{},"model_info":{{}},"capabilities":["completion","tools","vision"]}})",
        no_details);
  const bool generates = path == "/api/generate";
  if (generates ? !body || !body["prompt"].escaped().empty() : path != "/api/chat")
    return std::nullopt;
  const bool unloads = body["keep_alive"].number() == 0 ||
                       is_one_of(body["keep_alive"].escaped(), {"0", "0s", "0m"});
  return fmt::format(
      R"({{"model":"{}","created_at":"{}",{},"done":true,"done_reason":"{}"}})"
      "\n",
      body["model"].escaped(), format_time(wall_now()),
      generates ? R"("response":"")" : R"("message":{"role":"assistant","content":""})",
      unloads ? "unload" : "load");
}

}  // namespace tokenpace::llm::ollama
