// What the gateway reads of a prompt in Gemini's API: its blocks, its size and its conversation.
#include <algorithm>

#include "base/hash.h"
#include "llm/dialect/gemini/fields.h"
#include "llm/dialect/gemini/gemini.h"
#include "model/sizes.h"

namespace tokenpace::llm::gemini {
namespace {

// Only a string can be shortened in place, so each member of a result is a block.
void add_result(std::vector<Block>& blocks, JsonSpan result, Block block) {
  const Fields fields(result);
  block.role = Role::tool;
  const std::size_t before = blocks.size();
  for (const JsonMember& member : fields["response"].members()) {
    block.kind = member.value.is_string() ? Block::Kind::result : Block::Kind::other;
    block.value = member.value;
    blocks.push_back(block);
  }
  if (blocks.size() == before || fields["parts"]) {
    block.kind = Block::Kind::other;
    block.value = fields["parts"] ? fields["parts"] : result;
    blocks.push_back(block);
  }
}

void add_parts(std::vector<Block>& blocks, JsonSpan parts, Role role, std::int64_t message) {
  for (const JsonSpan item : repeated(parts)) {
    const Fields part(item);
    Block block{Block::Kind::other, role, message, item, item};
    if (const JsonSpan result = part["functionResponse"]) {
      add_result(blocks, result, block);
      continue;
    }
    if (const JsonSpan call = part["functionCall"]) {
      block.kind = Block::Kind::call;
      block.value = call["args"] ? call["args"] : call;
    } else if (part["text"].is_string() && !part["thought"].is_true()) {
      block.kind = Block::Kind::text;
      block.value = part["text"];
    }
    blocks.push_back(block);
  }
}

// The bytes of a part's media beyond what a picture counts for.
std::int64_t excess_bytes(const Fields& part) {
  std::int64_t excess =
      std::max<std::int64_t>(std::ssize(part["inlineData"].raw()) - bytes_of_a_picture, 0);
  for (const JsonSpan inner : repeated(part["functionResponse"]["parts"]))
    excess += excess_bytes(Fields(inner));
  return excess;
}

}  // namespace

std::vector<Block> prompt_blocks(const Dialect& /*own*/, const JsonObject& body) {
  const Fields request = request_in(body);
  std::vector<Block> blocks;
  if (const std::vector<JsonSpan> tools = repeated(request["tools"]); !tools.empty())
    blocks.push_back(
        {.kind = Block::Kind::tools, .value = request["tools"], .whole = tools.back()});
  add_parts(blocks, request["systemInstruction"]["parts"], Role::system, Block::no_message);
  for (std::int64_t index = 0; const JsonSpan item : repeated(request["contents"])) {
    const Fields content(item);
    add_parts(blocks, content["parts"], content["role"].is("model") ? Role::assistant : Role::user,
              index++);
  }
  return blocks;
}

PromptSurvey survey(const Dialect& /*own*/, const JsonObject& body, std::uint64_t tenant) {
  PromptSurvey found{.bytes = std::ssize(body.text)};
  std::uint64_t hash = tenant;
  bool in_models_turn = false;  // the SDKs keep each event of a stream as a content of its own
  for (const JsonSpan item : repeated(request_in(body)["contents"])) {
    const Fields content(item);
    const bool models = content["role"].is("model");
    if (models && !in_models_turn) found.continues = found.conversation;
    in_models_turn = models;
    for (const JsonSpan each : repeated(content["parts"])) {
      const Fields part(each);
      found.bytes -= excess_bytes(part);
      // Clients drop or replace the signatures of earlier turns.
      for (const auto& [name, value] : part.members) {
        if (!is_named(name, "thoughtSignature")) hash = hash_of(value.raw(), hash);
      }
    }
    found.conversation = hash;
  }
  return found;
}

bool has_hosted_tools(const JsonObject& body) {
  return std::ranges::any_of(repeated(member_of(body, "tools")), [](JsonSpan tool) {
    return std::ranges::any_of(tool.members(), [](const JsonMember& member) {
      return member.value && !is_named(member.name, "functionDeclarations");
    });
  });
}

}  // namespace tokenpace::llm::gemini
