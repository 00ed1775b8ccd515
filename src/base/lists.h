#pragma once
// Builds and extends vectors. The first two stand in for C++23's ranges::to and append_range.

#include <algorithm>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace tokenpace::inline base {

// What a function, or a pointer to a member, gives for each item.
auto map_to_vector(const auto& items, auto function) {
  std::vector<std::remove_cvref_t<decltype(std::invoke(function, *std::begin(items)))>> all;
  all.reserve(std::size(items));
  for (const auto& item : items) all.push_back(std::invoke(function, item));
  return all;
}

template <class T>
void append_all(std::vector<T>& list, std::vector<T> more) {
  list.insert(list.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

// Unless the list has an item with the same key, which by default is the whole item.
template <class T, class Key = std::identity>
void add_once(std::vector<T>& list, const std::type_identity_t<T>& item, Key key = {}) {
  if (std::ranges::find(list, std::invoke(key, item), key) == list.end()) list.push_back(item);
}

}  // namespace tokenpace::inline base
