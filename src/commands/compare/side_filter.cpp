#include "commands/compare/side_filter.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/lists.h"
#include "commands/common/run_vocabulary.h"

namespace tokenpace::compare {

// A target with a sign in it is a URL or a span's name, which has a slash or a space before that.
SideName side_named(const std::string& name) {
  const std::size_t colon = name.find(':');
  const std::size_t sign = name.find_first_of("=!<>", colon);
  std::error_code error;
  if (sign == std::string::npos || name.find_first_of("/ ", colon) < sign ||
      std::filesystem::exists(name, error))
    return {.run = name};
  return {name.substr(0, colon), name.substr(colon + 1)};
}

SideFilter::SideFilter(const std::string& where, std::span<const StoredRun> runs) : text_(where) {
  if (where.empty()) return;
  filters_ = results::parse_filters(where, vocabulary_of(runs, where));
  for (const results::Filter& filter : filters_) {
    if (!results::is_an_outcome(filter.dimension)) continue;
    throw Error(fmt::format("a side cannot be chosen by {}, which is what compare tests.",
                            filter.dimension.name),
                "Choose it by something that came before, as in last:release=1.4.");
  }
}

store::Scan SideFilter::scan_of(std::vector<std::string_view> fields) const {
  for (const results::Filter& filter : filters_) append_all(fields, filter.dimension.fields);
  return {std::move(fields)};
}

bool SideFilter::accepts(const results::Origin& origin, const Record& record) const {
  return std::ranges::all_of(filters_, [&](const results::Filter& filter) {
    return filter.accepts(filter.dimension.value(origin, record));
  });
}

bool SideFilter::may_accept(const results::Origin& origin, const Record& record) const {
  return results::has_not_finished(record) &&
         std::ranges::all_of(filters_, [&](const results::Filter& filter) {
           return filter.cannot_yet_tell(origin, record) ||
                  filter.accepts(filter.dimension.value(origin, record));
         });
}

}  // namespace tokenpace::compare
