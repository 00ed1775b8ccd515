#pragma once
// Looks up models' prices in a price list.

#include <optional>
#include <string>

#include "base/json.h"
#include "model/target.h"

namespace tokenpace::config {

// A list in the format of LiteLLM's model_prices_and_context_window.json.
class PriceList {
 public:
  explicit PriceList(const std::string& path);  // Throws Error.

  // Only an entry for this very model, at this provider, with both an input and an output price.
  [[nodiscard]] std::optional<Price> find(const Target& target) const;

 private:
  JsonParser parser_;
  Json entries_;
};

}  // namespace tokenpace::config
