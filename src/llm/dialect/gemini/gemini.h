#pragma once
// Google's Gemini API.

#include "llm/dialect/parts.h"

namespace tokenpace::llm::gemini {

extern const Dialect dialect;

// Gemini 3 refuses a call that it did not sign, unless it carries this placeholder.
constexpr std::string_view unsigned_call = "skip_thought_signature_validator";

// Put before a signature that came on a thought, so that it goes back on that thought. Any other
// belongs to the text that follows.
constexpr std::string_view signed_thought = "thought:";

// Such a model takes no call ids, no media inside a tool's result and no thinking level.
bool is_before_gemini_3(const std::optional<std::string>& model, const Quirks& known);

std::string write_request(const CanonicalRequest& ask, const Destination& to);
std::unique_ptr<PieceReader> reply_reader();

CanonicalRequest read_request(const JsonObject& body);
// `detail` is for each image that gives none of its own.
void read_contents(JsonSpan system, JsonSpan contents, std::string_view detail,
                   CanonicalRequest& ask);
std::string_view detail_of(JsonSpan media_resolution);
std::unique_ptr<ReplyWriter> reply_writer(const Envelope& envelope, std::string& out);

std::vector<Block> prompt_blocks(const Dialect& own, const JsonObject& body);
PromptSurvey survey(const Dialect& own, const JsonObject& body, std::uint64_t tenant);
bool has_hosted_tools(const JsonObject& body);

std::string thinking_level(std::string effort);
std::optional<std::string> effort_in(JsonSpan thinking_config);
std::optional<std::string> effort_of(const JsonObject& body);
void set_effort(BodyEdits& edits, const std::string& effort);
void set_budget(BodyEdits& edits, const std::string& effort);
void lower_effort(BodyEdits& edits);

}  // namespace tokenpace::llm::gemini
