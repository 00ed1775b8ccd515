#pragma once

// Filters an upstream's list of files or batches, which has every tenant's, into one page for a
// single tenant. No other tenant's id appears in it, even as a cursor.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "llm/dialect/dialect.h"

namespace tokenpace::gateway {

class ListFilter {
 public:
  static constexpr int most_pages = 200;

  using MayList = std::function<bool(std::string_view id)>;
  // `path` and `query` are the client's, and the path has no "/v1".
  ListFilter(Api api, std::string_view path, std::string_view query, MayList may_list);

  [[nodiscard]] std::string query() const;  // for the target's next page

  enum class Step : std::uint8_t { ask_again, done, unreadable, too_long };
  Step read_page(std::string_view json);

  [[nodiscard]] std::string page() const;  // once it is done

 private:
  struct Item {
    std::string id, json;
  };

  void keep(Item item);

  llm::ListPaging paging_;
  MayList may_list_;
  std::vector<std::string> filters_;  // the client's parameters that are not about paging
  std::string cursor_;                // as a parameter
  std::size_t limit_ = 20;
  std::string skip_through_, stop_at_;  // the client's cursors that the target is not given
  std::vector<Item> items_;
  int pages_ = 0;
  bool has_more_ = false, complete_ = false;
};

}  // namespace tokenpace::gateway
