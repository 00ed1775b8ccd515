#pragma once

// Remembers the forms of parameters that an upstream accepted after refusing others.

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "model/api.h"

namespace tokenpace::gateway {

// A refusal may have been provoked, so each tenant has entries and room of its own. Any thread may
// call it.
class LearntParameters {
 public:
  static constexpr Duration believed_for = 10min;
  static constexpr std::size_t most_models = 32, most_tenants = 1'024;

  void learn(std::uint64_t tenant, std::string_view model, const Quirks& quirks, Instant at);
  [[nodiscard]] std::optional<Quirks> find(std::uint64_t tenant, std::string_view model,
                                           Instant at) const;

 private:
  struct Entry {
    Quirks quirks;
    Instant until;
  };

  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::map<std::uint64_t, Entry>> tenants_;
  std::atomic<Instant> latest_ = Instant::min();
};

}  // namespace tokenpace::gateway
