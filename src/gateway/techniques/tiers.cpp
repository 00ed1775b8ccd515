#include "gateway/techniques/tiers.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/setting.h"

namespace tokenpace::gateway {

void Tiers::read(const config::Setting& setting) {
  if (setting.name == "fast") fast_names = setting.text_or_texts("small");
  if (setting.name == "strong") strong_names = setting.text_or_texts("small");
}

void Tiers::complete(const RouteDraft& draft, std::string_view table) {
  const std::vector<std::string>& targets = draft.settings.targets;
  for (auto* names : {&fast_names, &strong_names}) {
    for (std::string& each : *names) {
      each = without_credentials(each);
      if (std::ranges::count(targets, each) == 0)
        throw draft.error(fmt::format("{} names {}, which is not among its targets.", table, each),
                          fmt::format("They are {}.", join(targets, ", ")));
    }
  }
  if (fast_names.empty() && strong_names.empty()) {
    const auto quality = [&](const std::string& each) {
      return draft.target(each).quality.value_or(0);
    };
    const double best = quality(std::ranges::max(targets, {}, quality));
    std::ranges::copy_if(targets, std::back_inserter(strong_names),
                         [&](const std::string& each) { return quality(each) == best; });
  }
  const auto fill = [&](std::vector<std::string>& empty, const std::vector<std::string>& other) {
    std::ranges::copy_if(targets, std::back_inserter(empty), [&](const std::string& each) {
      return std::ranges::count(other, each) == 0;
    });
  };
  if (fast_names.empty()) fill(fast_names, strong_names);
  if (strong_names.empty()) fill(strong_names, fast_names);
  if (fast_names.empty() || strong_names.empty() ||
      std::ranges::find_first_of(fast_names, strong_names) != fast_names.end())
    throw draft.error(
        fmt::format("{} needs a fast target and a different, strong one.", table),
        fmt::format(
            R"(Name them, as in {} = {{ fast = "small", strong = "large" }}, or give the targets a quality.)",
            table));
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (std::ranges::count(fast_names, targets[i]) > 0) fast |= routing::bit(i);
    if (std::ranges::count(strong_names, targets[i]) > 0) strong |= routing::bit(i);
  }
}

}  // namespace tokenpace::gateway
