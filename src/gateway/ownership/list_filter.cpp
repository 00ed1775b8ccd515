#include "gateway/ownership/list_filter.h"

#include <algorithm>

#include "base/json_span.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/url.h"

namespace tokenpace::gateway {
namespace {

constexpr std::int64_t longest_list_page = 10'000;

}  // namespace

ListFilter::ListFilter(Api api, std::string_view path, std::string_view query, MayList may_list)
    : paging_(llm::dialect_of(api).client.paging), may_list_(std::move(may_list)) {
  // OpenAI's files come 10,000 to a page unless fewer are asked for. All else allows 100.
  if (paging_.files_in_long_pages && path.starts_with("/files")) {
    limit_ = longest_list_page;
  } else {
    filters_.emplace_back("limit=100");
  }
  for (const std::string_view parameter : split(query, '&')) {
    const std::string_view name = parameter.substr(0, parameter.find('='));
    const std::string_view value = parameter.substr(std::min(name.size() + 1, parameter.size()));
    if (name == "limit") {
      limit_ = static_cast<std::size_t>(
          std::clamp<std::int64_t>(JsonSpan(value).count().value_or(20), 1, longest_list_page));
    } else if (name == "after" || name == "after_id") {
      cursor_ = parameter;
    } else if (name == "page") {
      skip_through_ = value;
    } else if (name == "before" || name == "before_id") {
      stop_at_ = value;
    } else if (!parameter.empty()) {
      filters_.emplace_back(parameter);
    }
  }
}

std::string ListFilter::query() const {
  std::vector<std::string> parameters = filters_;
  if (!cursor_.empty()) parameters.push_back(cursor_);
  return join(parameters, "&");
}

void ListFilter::keep(Item item) {
  if (item.id == stop_at_) {
    complete_ = true;
  } else if (item.id == skip_through_) {
    items_.clear();
    has_more_ = false;
    skip_through_.clear();
  } else if (items_.size() < limit_) {
    items_.push_back(std::move(item));
  } else {
    has_more_ = true;
    complete_ = stop_at_.empty() && skip_through_.empty();
    if (stop_at_.empty()) return;
    items_.erase(items_.begin());
    items_.push_back(std::move(item));
  }
}

ListFilter::Step ListFilter::read_page(std::string_view json) {
  const JsonObject reply = scan_object(json);
  if (!reply["data"].is_array()) return Step::unreadable;
  std::string last;
  for (const JsonSpan item : reply["data"].items()) {
    last = item["id"].text();
    if (!last.empty() && may_list_(last)) keep({last, std::string(item.raw())});
    if (complete_) return Step::done;
  }
  std::string cursor;
  if (const std::string token = reply["next_page"].text(); !token.empty()) {
    cursor = "page=" + percent_encoded(token);
  } else if (reply["has_more"].is_true() && !last.empty()) {
    cursor = std::string(paging_.cursor) + "=" + percent_encoded(last);
  }
  if (cursor.empty()) return Step::done;
  if (cursor == cursor_) return Step::unreadable;
  cursor_ = std::move(cursor);
  return ++pages_ < most_pages ? Step::ask_again : Step::too_long;
}

std::string ListFilter::page() const {
  const auto first = items_.empty() ? std::nullopt : std::optional(items_.front().id);
  const auto last = items_.empty() ? std::nullopt : std::optional(items_.back().id);
  std::string out;
  JsonWriter json(out);
  json.begin_object().text("object", "list").key("data").begin_array();
  for (const Item& item : items_) json.raw(item.json);
  json.end_array().field("first_id", first).field("last_id", last).field("has_more", has_more_);
  if (paging_.has_next_page) json.field("next_page", has_more_ ? last : std::nullopt);
  json.end_object();
  return out;
}

}  // namespace tokenpace::gateway
