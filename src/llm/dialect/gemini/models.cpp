#include "llm/dialect/gemini/models.h"

#include "base/json_writer.h"

namespace tokenpace::llm::gemini {

std::string model_entry(std::string_view name) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("name", "models/" + std::string(name)).text("displayName", name);
  json.key("supportedGenerationMethods").raw(R"(["generateContent","countTokens"])").end_object();
  return out;
}

std::string model_list(std::span<const std::string> names, WallTime /*since*/) {
  std::string out;
  JsonWriter json(out);
  json.begin_object().key("models").begin_array();
  for (const std::string& name : names) json.raw(model_entry(name));
  json.end_array().end_object();
  return out;
}

}  // namespace tokenpace::llm::gemini
