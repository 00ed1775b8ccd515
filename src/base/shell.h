#pragma once

// Quotes command lines that are shown for a user to paste, and masks the secrets in them.

#include <string>
#include <string_view>
#include <vector>

namespace tokenpace::inline base {

std::string shell_quoted(const std::string& word);

// "--api-key", "HF_TOKEN", "password"; not "--max-tokens".
bool names_a_secret(std::string_view name);
// The values that follow such a flag, or its "=".
std::vector<std::string> secret_values(const std::vector<std::string>& words);
std::vector<std::string> with_secrets_masked(std::vector<std::string> words);

}  // namespace tokenpace::inline base
