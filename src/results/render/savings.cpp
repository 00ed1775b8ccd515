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
  std::vector<Row> rows{{dim("Route"), dim("Applied"), dim("Requests"), dim("Time"), dim("Money")}};
  for (const Saving& saving : savings) {
    rows.push_back({{saving.route},
                    {saving.applied},
                    {format_count(saving.requests)},
                    {with_sign(saving.saved_ms, format_ms)},
                    {with_sign(saving.saved_usd, format_usd)}});
  }
  return '\n' + style.paint(Color::bold, "Saved, by estimate") + '\n' + table(style, rows, "llrrr");
}

}  // namespace tokenpace::results
