#pragma once
// The options of `tokens`, and the function that runs it.
#include <optional>
#include <string>

#include "commands/common/targets.h"

namespace tokenpace::tokens {

struct TokensOptions {
  std::optional<std::string> file, name, db;
  TargetOptions target;
  std::int64_t output_tokens = 200;
  bool json = false;
};

ExitStatus run_tokens(const TokensOptions& options);

}  // namespace tokenpace::tokens
