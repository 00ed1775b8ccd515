#pragma once
// What happened to one request, in words.
#include <optional>
#include <string>
#include <vector>

#include "results/render/headline.h"

namespace tokenpace::results {

struct FoundRecord {
  std::string run;
  std::optional<std::string> route;
  Record record;
};

std::vector<Fact> facts_about(const FoundRecord& found);  // some of them empty
// Those among records that were found by one id.
std::vector<Waterfall> tasks_of(std::span<const FoundRecord> found);

}  // namespace tokenpace::results
