#pragma once

// Parses and validates the files that clients upload for batches.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/json_span.h"
#include "gateway/techniques/batch/job.h"

namespace tokenpace::gateway::batch {

std::vector<std::string_view> lines_of(std::string_view text);  // joined, they are exactly `text`
std::string_view request_in(std::string_view line);             // empty for a blank one

struct BatchRoute {
  std::string route;
  bool via_provider = false;
};
// Gives the route that takes batches for a model, or nothing.
using BatchRouteLookup = std::function<std::optional<BatchRoute>(const std::string& model)>;

// Checks a file's lines, in order, against what a batch needs.
class InputCheck {
 public:
  static constexpr std::int64_t most_requests = 50'000, most_errors = 100;

  InputCheck(std::string endpoint, BatchRouteLookup routes)
      : endpoint_(std::move(endpoint)), routes_(std::move(routes)) {}

  void read(const Line& line);
  void conclude(Job& job);  // sets its total and route, or fails it

 private:
  void fault(std::optional<std::int64_t> line, std::string_view code, const std::string& message);

  std::string endpoint_;
  BatchRouteLookup routes_;
  std::optional<BatchRoute> route_;
  std::unordered_set<std::string> ids_;
  std::vector<std::string> errors_;
  std::int64_t total_ = 0;
};

std::string errors_json(std::string_view code, std::string_view message);  // a list of one

}  // namespace tokenpace::gateway::batch
