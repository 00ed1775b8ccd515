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
#include "model/technique.h"

namespace tokenpace::results {

inline void add_known(std::optional<double>& sum, std::optional<double> more) {
  if (more) sum = sum.value_or(0) + *more;
}

// What one technique did for some requests.
struct TechniqueCounts {
  std::int64_t requests = 0;
  std::int64_t cut_short = 0;
  std::int64_t unpriced = 0;  // answers that `saved_usd` leaves out, since their cost is unknown
  std::int64_t won = 0;       // hedges
  std::optional<double> saved_ms, saved_usd;

  void add(const Effect& effect, const Record& record);
  TechniqueCounts& operator+=(const TechniqueCounts& other);
};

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
