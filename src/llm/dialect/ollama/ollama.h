#pragma once
// Ollama's own chat API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::ollama {

extern const Dialect dialect;

CanonicalRequest read_request(const JsonObject& body);
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);

std::string error_object(const Problem& problem);
std::string error_line(const Problem& problem);

std::vector<Block> prompt_blocks(const Dialect& own, const JsonObject& body);
PromptSurvey survey(const Dialect& own, const JsonObject& body, std::uint64_t tenant);

std::string model_list(std::span<const std::string> names, WallTime since);
bool only_loads_model(std::string_view body);
std::optional<std::string> own_reply(std::string_view path, const JsonObject& body,
                                     std::string_view refusal);

}  // namespace tokenpace::llm::ollama
