// Reads Ollama's messages, which are like OpenAI's except that their images stand beside the text.
#include <algorithm>

#include "base/text.h"
#include "llm/dialect/ollama/ollama.h"
#include "model/sizes.h"

namespace tokenpace::llm::ollama {
namespace {

bool may_have_images(const JsonObject& body) { return contains(body.text, "\"images\""); }

}  // namespace

std::vector<Block> prompt_blocks(const Dialect& own, const JsonObject& body) {
  std::vector<Block> others = blocks_of_messages(own, body);
  if (!may_have_images(body)) return others;
  const std::vector<JsonSpan> messages = body["messages"].items();
  std::vector<Block> blocks;
  std::int64_t latest = Block::no_message;
  for (const Block& block : others) {
    if (block.message > latest && block.message < std::ssize(messages)) {
      latest = block.message;
      for (const JsonSpan image : messages[static_cast<std::size_t>(latest)]["images"].items())
        blocks.push_back({Block::Kind::other, block.role, latest, image});
    }
    blocks.push_back(block);
  }
  return blocks;
}

PromptSurvey survey(const Dialect& own, const JsonObject& body, std::uint64_t tenant) {
  PromptSurvey found = survey_messages(own, body, tenant);
  if (!may_have_images(body)) return found;
  const auto discount = [&](JsonSpan images) {
    for (const JsonSpan image : images.items())
      found.bytes -= std::max<std::int64_t>(std::ssize(image.raw()) - bytes_of_a_picture, 0);
  };
  discount(body["images"]);  // of /api/generate
  for (const JsonSpan message : body["messages"].items()) discount(message["images"]);
  return found;
}

}  // namespace tokenpace::llm::ollama
