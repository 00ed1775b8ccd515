#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/api.h"

// A target lists the files or batches of every tenant. This reads its pages, and makes of them one
// page that has a single tenant's, with no other's id even as a cursor.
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

  Api api_;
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
