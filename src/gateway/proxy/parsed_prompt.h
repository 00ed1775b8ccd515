#pragma once

// A request's prompt as blocks and prefixes, each worked out once and only if it is asked for.

#include <optional>
#include <span>
#include <vector>

#include "gateway/prompt/prefix_chain.h"
#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {

class ParsedPrompt {
 public:
  explicit ParsedPrompt(RequestContext& context) : context_(context) {}

  // What these return lasts until the body is replaced.
  std::span<const prompt::Block> blocks();
  // Null where the prompt is short, or nothing on the route uses them. Routing gets them too.
  const prompt::PrefixChain* prefixes();

 private:
  void forget_if_edited();

  RequestContext& context_;
  int edits_seen_ = 0;
  std::optional<std::vector<prompt::Block>> blocks_;
  std::optional<prompt::PrefixChain> chain_;
};

}  // namespace tokenpace::gateway
