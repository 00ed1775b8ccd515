#pragma once
// Fills in {name} placeholders in a recipe's words or a request's body. Other braces, such as
// JSON's, are literal, and
// {{name}} gives a literal {name}.

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace tokenpace::inline base {

bool is_placeholder_name(std::string_view text);

// Placeholders in what `value_of` returns are not expanded.
std::string fill_placeholders(std::string_view word,
                              const std::function<std::string(const std::string&)>& value_of);

void add_placeholders(std::string_view word, std::set<std::string>& names);

}  // namespace tokenpace::inline base
