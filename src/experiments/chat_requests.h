#pragma once
#include <cstdint>
#include <string>

#include "core/random.h"
#include "core/target.h"
#include "dialect/openai_chat.h"
#include "net/route.h"
#include "workload/synthetic.h"

namespace tokenpace {

// Makes synthetic chat requests for one target, each with a prompt that no run has sent before.
struct ChatRequests {
  Target target;
  net::Route route;
  openai_chat::Options options;
  PromptShape shape;
  // Never from --seed: the same command twice must not find its own prompts cached.
  Random salts{fresh_seed()};

  std::string next(std::int64_t output_cap) {
    const std::string prompt = synthetic_prompt(shape, salts.next());
    return render(route, {.method = "POST",
                          .path = openai_chat::chat_path(target.url),
                          .headers = target.headers,
                          .body = openai_chat::request_body(target, options, prompt, output_cap)});
  }
};

}  // namespace tokenpace
