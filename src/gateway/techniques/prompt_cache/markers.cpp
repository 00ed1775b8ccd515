#include "gateway/techniques/prompt_cache/markers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "gateway/prompt/prefix_chain.h"

namespace tokenpace::gateway::prompt_cache {
namespace {

constexpr std::string_view marker = R"({"type":"ephemeral"})";

// Reasoning, empty text and a list item that is not an object cannot carry a marker.
bool can_carry_one(const prompt::Block* block) {
  if (block == nullptr || block->value.raw() == R"("")") return false;
  if (!block->whole.is_object())
    return block->whole.is_string() && block->kind == prompt::Block::Kind::text;
  return block->kind != prompt::Block::Kind::other || block->role == Role::user;
}

prompt::Edit marked(JsonSpan whole) {
  if (whole.is_string())
    return {whole, fmt::format(R"([{{"type":"text","text":{},"cache_control":{}}}])", whole.raw(),
                               marker)};
  return {whole, with_members(scan_object(whole.raw()),
                              std::array{BodyField{"cache_control", std::string(marker)}})};
}

}  // namespace

std::optional<std::string> Markers::for_anthropic(const JsonObject& body, std::uint64_t seed,
                                                  Instant at) {
  if (contains(body.text, "\"cache_control\"")) return std::nullopt;
  const std::vector<prompt::Block> blocks = llm::blocks_of(Api::anthropic, body);
  const prompt::PrefixChain chain = prompt::chain_of(blocks, seed);
  std::unique_lock lock(mutex_);
  const routing::PrefixIndex::Match seen = seen_.longest(chain.marks, at);
  seen_.add(chain.marks, at);
  if (seen.marks == 0 || seen.age > lifetime) return std::nullopt;
  if (const auto own = balances_.find(seed);
      own != balances_.end() && at < own->second.paused_until)
    return std::nullopt;
  lock.unlock();

  const prompt::Block* shared = nullptr;
  const prompt::Block* repeated = nullptr;
  const prompt::Block* last = nullptr;
  for (std::size_t i = 0; i < chain.marks.size(); ++i) {
    const prompt::Block* block = chain.ends[i];
    if (!can_carry_one(block) || chain.marks[i].tokens < fewest_tokens) continue;
    last = block;
    if (i >= seen.marks) continue;
    repeated = block;
    if (block->message == prompt::Block::no_message) shared = block;
  }
  // A conversation that has come back will come back again, and read this turn too.
  const prompt::Block* const furthest = chain.ends[seen.marks - 1];
  const bool continues =
      furthest != nullptr && furthest->message != prompt::Block::no_message && seen.uses <= 3 &&
      std::any_of(furthest, blocks.data() + blocks.size(),
                  [](const prompt::Block& block) { return block.role == Role::assistant; });
  std::vector<prompt::Edit> edits;
  std::set<const char*> done;
  for (const prompt::Block* block : {shared, repeated, continues ? last : nullptr}) {
    if (block != nullptr && done.insert(block->whole.raw().data()).second)
      edits.push_back(marked(block->whole));
  }
  if (edits.empty()) return std::nullopt;
  return prompt::edited(body.text, std::move(edits));
}

// The provider routes by the key, so all that begin alike get the same.
std::optional<std::string> Markers::for_openai(const JsonObject& body, std::uint64_t seed,
                                               Instant at) {
  if (body["prompt_cache_key"] || body["prompt_cache_options"] ||
      contains(body.text, "\"prompt_cache_breakpoint\""))
    return std::nullopt;
  const std::vector<prompt::Block> blocks =
      llm::blocks_of(body["input"] ? Api::openai_responses : Api::openai_chat, body);
  const prompt::PrefixChain chain = prompt::chain_of(blocks, seed);
  const auto first = std::ranges::find_if(
      chain.marks, [](const routing::PrefixMark& mark) { return mark.tokens >= fewest_tokens; });
  if (first == chain.marks.end()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const bool seen = seen_.longest({first, 1}, at).marks > 0;
  seen_.add({first, 1}, at);
  if (!seen) return std::nullopt;
  return with_members(
      body, std::array{BodyField{"prompt_cache_key", fmt::format(R"("tp-{:016x}")", first->hash)}});
}

void Markers::settle(std::uint64_t seed, std::int64_t read_tokens, std::int64_t written_tokens,
                     Instant at) {
  constexpr double saved_by_a_read = 0.9, lost_by_a_write = 0.25, kept = 0.98;
  const std::scoped_lock lock(mutex_);
  if (balances_.size() >= most_balances && !balances_.contains(seed))
    balances_.erase(std::ranges::min_element(
        balances_, {}, [](const auto& each) { return each.second.settled_at; }));
  Balance& own = balances_[seed];
  own.settled_at = at;
  own.gain = (std::abs(own.gain) < 1 ? 0 : own.gain * kept) +
             (saved_by_a_read * static_cast<double>(read_tokens)) -
             (lost_by_a_write * static_cast<double>(written_tokens));
  own.writes = own.gain >= 0 ? 0 : own.writes + (written_tokens > 0 ? 1 : 0);
  if (own.writes < writes_on_trust) return;
  own.paused_until = at + pause;
  own.gain = own.writes = 0;
}

}  // namespace tokenpace::gateway::prompt_cache
