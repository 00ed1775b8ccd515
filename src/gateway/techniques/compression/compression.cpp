#include "gateway/techniques/compression/compression.h"

#include <utility>
#include "base/json_writer.h"
#include "base/text.h"
#include "gateway/prompt/prompt_view.h"
#include "gateway/techniques/compression/excerpt.h"
#include "gateway/techniques/compression/tidy.h"
#include "model/sizes.h"

namespace tokenpace::gateway::compression {
namespace {

constexpr std::string_view opening = "<context>", closing = "</context>";
// These are limited because compression runs on a worker's thread.
constexpr std::size_t most_compressed_bytes = std::size_t{1} << 20U, most_question_bytes = 4'096;

std::string shortened(std::string_view text, std::string_view question, const Settings& settings) {
  std::string tidy = tidied(text);
  if (settings.level < 2 || tokens_in(std::ssize(tidy)) < settings.min_tokens) return tidy;
  return excerpt_of(tidy, question, settings.keep);
}

// The text with `change` made to each marked context.
std::string with_contexts(std::string_view text, const auto& change) {
  std::string out;
  for (std::size_t from = 0; (from = text.find(opening)) != std::string_view::npos;) {
    from += opening.size();
    const std::size_t to = text.find(closing, from);
    if (to == std::string_view::npos) break;
    out.append(text.substr(0, from)).append(change(text.substr(from, to - from)));
    text.remove_prefix(to);
  }
  return out.append(text);
}

// What the user says in the message of the first block, outside its contexts.
std::string question_in(std::span<const prompt::Block> blocks) {
  std::string question;
  for (const prompt::Block& block : blocks) {
    if (block.message != blocks.front().message) break;
    if (!block.is_users_text()) continue;
    question +=
        with_contexts(block.value.text(), [](std::string_view /*all*/) { return ""; }) + " ";
  }
  for (const std::string_view tag : {opening, closing}) {
    for (std::size_t at = 0; (at = question.find(tag, at)) != std::string::npos;)
      question.replace(at, tag.size(), tag.size(), ' ');
  }
  return question.substr(0, most_question_bytes);
}

}  // namespace

std::optional<Compressed> compress(const JsonObject& body, const Settings& settings, Api api) {
  const std::vector<prompt::Block> blocks = llm::blocks_of(api, body);
  std::vector<prompt::Edit> edits;
  Compressed made;
  std::string question;
  std::int64_t asked_in = prompt::Block::no_message;
  std::size_t read_bytes = 0;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const prompt::Block& block = blocks[i];
    if (block.role == Role::assistant) made.newly_removed_bytes = 0;
    if (block.is_users_text() && std::exchange(asked_in, block.message) != block.message)
      question = question_in(std::span(blocks).subspan(i));
    if (block.kind == prompt::Block::Kind::call && question.size() < 2 * most_question_bytes)
      question +=
          " " + (block.value.is_string() ? block.value.text() : std::string(block.value.raw()))
                    .substr(0, most_question_bytes);
    const bool is_result = block.kind == prompt::Block::Kind::result;
    if (!is_result && !(block.is_users_text() && contains(block.value.raw(), "context"))) continue;
    read_bytes += block.value.raw().size();
    if (read_bytes > most_compressed_bytes) break;
    const std::string text = block.value.text();
    const auto shorten = [&](std::string_view part) { return shortened(part, question, settings); };
    const std::string shorter = is_result ? shorten(text) : with_contexts(text, shorten);
    if (shorter.size() >= text.size()) continue;
    append_json_string(edits.emplace_back(block.value).json, shorter);
    made.newly_removed_bytes += std::ssize(text) - std::ssize(shorter);
  }
  if (edits.empty()) return std::nullopt;
  made.body = prompt::edited(body.text, std::move(edits));
  return made;
}

}  // namespace tokenpace::gateway::compression
