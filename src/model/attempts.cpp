#include "model/attempts.h"

#include <fmt/format.h>

namespace tokenpace::inline model {

void add_tried(Record& record, const OtherAttempt& attempt) {
  record.tried = fmt::format("{}{}: {}", record.tried ? *record.tried + ", " : "", attempt.target,
                             attempt.outcome);
}

std::vector<OtherAttempt> other_attempts_in(std::string_view tried) {
  std::vector<OtherAttempt> attempts;
  for (const std::string_view item : split(tried, ',')) {
    if (const std::size_t colon = item.rfind(": "); colon != std::string_view::npos)
      attempts.push_back({std::string(item.substr(0, colon)), std::string(item.substr(colon + 2))});
  }
  return attempts;
}

}  // namespace tokenpace::inline model
