#pragma once
// Totals of what the gateway's techniques saved.
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/record.h"

namespace tokenpace::results {

// What one combination of techniques saved on one route, by the gateway's estimates.
struct Saving {
  std::string route, applied;
  std::int64_t requests = 0;
  std::optional<double> saved_ms, saved_usd;

  static void fields(auto& self, auto&& visit) {
    visit("route", self.route);
    visit("applied", self.applied);
    visit("requests", self.requests);
    visit("saved_ms", self.saved_ms);
    visit("saved_usd", self.saved_usd);
  }
};

class SavingsLog {
 public:
  static std::vector<std::string_view> fields() { return {"applied", "saved_ms", "saved_usd"}; }

  void add(const std::string& route, const Record& record);
  [[nodiscard]] std::vector<Saving> totals() const;

 private:
  std::map<std::pair<std::string, std::string>, Saving> sums_;
};

}  // namespace tokenpace::results
