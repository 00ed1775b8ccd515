#pragma once
#include <functional>
#include <set>
#include <string>
#include <string_view>

// {name} in a word of a recipe. Other braces, such as JSON's, stand for themselves, and {{name}}
// for {name}.
namespace tokenpace::config {

bool is_placeholder_name(std::string_view text);

// What `value_of` gives is not looked through again.
std::string fill(std::string_view word,
                 const std::function<std::string(const std::string&)>& value_of);

void add_placeholders(std::string_view word, std::set<std::string>& names);

}  // namespace tokenpace::config
