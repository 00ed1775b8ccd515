#include "base/shell.h"

#include <algorithm>

#include "base/text.h"

namespace tokenpace::inline base {
namespace {

// Where the secret begins in the word at `place`; npos where it holds none.
std::size_t secret_at(const std::vector<std::string>& words, std::size_t place) {
  const std::string& word = words[place];
  // A flag may take several values.
  std::size_t first = place;
  while (first > 0 && !words[first - 1].starts_with('-')) --first;
  if (first > 0 && !contains(words[first - 1], "=") && names_a_secret(words[first - 1]) &&
      !word.starts_with(first == place ? "--" : "-"))
    return 0;
  const std::size_t equals = word.find('=');
  return equals != std::string::npos && names_a_secret(word.substr(0, equals)) ? equals + 1
                                                                               : std::string::npos;
}

}  // namespace

std::string shell_quoted(const std::string& word) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("@%+=:,./-_", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  return "'" + replaced(printable(word), "'", R"('\'')") + "'";
}

bool names_a_secret(std::string_view name) {
  std::string plain = lower(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  const auto ends_in_any = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view end) { return plain.ends_with(end); });
  };
  return name == "-hft" ||
         (ends_in_any({"key", "token", "secret", "password"}) &&
          !ends_in_any({"eostoken", "bostoken", "padtoken", "stoptoken", "pertoken"}));
}

std::vector<std::string> secret_values(const std::vector<std::string>& words) {
  std::vector<std::string> secrets;
  for (std::size_t place = 0; place < words.size(); ++place) {
    if (const std::size_t from = secret_at(words, place); from < words[place].size())
      secrets.push_back(words[place].substr(from));
  }
  return secrets;
}

std::vector<std::string> with_secrets_masked(std::vector<std::string> words) {
  for (std::size_t place = words.size(); place-- > 0;) {
    if (const std::size_t from = secret_at(words, place); from < words[place].size())
      words[place].replace(from, std::string::npos, "***");
  }
  return words;
}

}  // namespace tokenpace::inline base
