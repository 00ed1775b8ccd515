// Reads a list of messages into blocks.
#include "llm/dialect/dialect.h"

namespace tokenpace::llm {
namespace {

// The member that holds the content. It is never the cache marker, which clients move between
// turns.
JsonSpan substance_of(const JsonObject& part) {
  JsonSpan largest;
  for (const auto& [name, value] : part.members) {
    if (!name.is("cache_control") && value.raw().size() > largest.raw().size()) largest = value;
  }
  return largest;
}

void add_content(std::vector<Block>& blocks, JsonSpan content, Block like) {
  const bool inner = static_cast<bool>(like.whole);
  if (content.is_string()) {
    blocks.push_back({like.kind, like.role, like.message, content, inner ? like.whole : content});
    return;
  }
  for (const JsonSpan item : content.items()) {
    const JsonObject part{.members = item.members()};
    Block block = like;
    if (!inner) block.whole = item;
    if (part["type"].is("tool_result") && !inner) {
      block.kind = Block::Kind::result;
      add_content(blocks, part["content"], block);
      continue;
    }
    block.value = part["text"];
    if (part["type"].is("tool_use")) {
      block.kind = Block::Kind::call;
      block.value = part["input"];
    } else if (!block.value.is_string()) {
      block.kind = Block::Kind::other;
      block.value = item.is_object() ? substance_of(part) : item;
    }
    blocks.push_back(block);
  }
}

Role role_of(JsonSpan role) {
  if (role.is("system") || role.is("developer")) return Role::system;
  if (role.is("user")) return Role::user;
  return role.is("tool") || role.is("function") ? Role::tool : Role::assistant;
}

void add_message(std::vector<Block>& blocks, JsonSpan item, std::int64_t index) {
  const JsonObject message{.members = item.members()};
  const Role role = role_of(message["role"]);
  const std::size_t before = blocks.size();
  add_content(blocks, message["content"],
              {role == Role::tool ? Block::Kind::result : Block::Kind::text, role, index});
  if (message["type"].is("function_call_output"))
    add_content(blocks, message["output"], {Block::Kind::result, Role::tool, index});
  if (const JsonSpan arguments = message["arguments"])
    blocks.push_back({Block::Kind::call, role, index, arguments});
  for (const JsonSpan call : message["tool_calls"].items())
    blocks.push_back({Block::Kind::call, role, index, call["function"]["arguments"]});
  if (blocks.size() == before) blocks.push_back({Block::Kind::other, role, index, item});
}

}  // namespace

std::vector<Block> blocks_of_messages(const Dialect& dialect, const JsonObject& body) {
  std::vector<Block> blocks;
  if (const std::vector<JsonSpan> tools = body["tools"].items(); !tools.empty())
    blocks.push_back({.kind = Block::Kind::tools, .value = body["tools"], .whole = tools.back()});
  if (!dialect.fields.system.empty()) add_content(blocks, body[dialect.fields.system], {});
  const JsonSpan messages = body[dialect.fields.turns];
  if (messages.is_string()) add_content(blocks, messages, {Block::Kind::text, Role::user, 0});
  if (!dialect.has_messages) return blocks;
  for (std::int64_t index = 0; const JsonSpan message : messages.items())
    add_message(blocks, message, index++);
  return blocks;
}

}  // namespace tokenpace::llm
