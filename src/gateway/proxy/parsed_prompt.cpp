#include "gateway/proxy/parsed_prompt.h"

namespace tokenpace::gateway {

void ParsedPrompt::forget_if_edited() {
  if (std::exchange(edits_seen_, context_.body_edits) == context_.body_edits) return;
  blocks_.reset();
  chain_.reset();
}

std::span<const prompt::Block> ParsedPrompt::blocks() {
  forget_if_edited();
  if (!blocks_) blocks_ = llm::blocks_of(context_.api, context_.body);
  return *blocks_;
}

const prompt::PrefixChain* ParsedPrompt::prefixes() {
  forget_if_edited();
  if (!context_.route->follows_prefixes ||
      context_.route_request.tokens < prompt::PrefixChain::fewest_tokens)
    return nullptr;
  if (!chain_) {
    chain_ = prompt::chain_of(blocks(), context_.prompt_seed());
    context_.route_request.prefix = context_.prefix = chain_->marks;
  }
  return &*chain_;
}

}  // namespace tokenpace::gateway
