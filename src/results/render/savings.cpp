#include "results/render/savings.h"

#include <cmath>

#include "base/units.h"
#include "model/price.h"

namespace tokenpace::results {

std::string render_savings(std::span<const Saving> savings, const Style& style) {
  if (savings.empty()) return {};
  const auto with_sign = [](std::optional<double> value, std::string (*format)(double)) {
    return value ? (*value < 0 ? "−" : "") + format(std::abs(*value)) : "unknown";
  };
  std::vector<Row> rows{header_row({"Route", "Applied", "Requests", "Time", "Money"})};
  for (const Saving& saving : savings) {
    rows.push_back({{saving.route},
                    {saving.applied},
                    {format_count(saving.requests)},
                    {with_sign(saving.saved_ms, format_ms)},
                    {with_sign(saving.saved_usd, format_usd)}});
  }
  return style.heading("Saved, by estimate") + table(style, rows, "llrrr");
}

}  // namespace tokenpace::results
