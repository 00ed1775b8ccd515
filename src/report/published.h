#pragma once
#include <span>
#include <string>

#include "analysis/published.h"
#include "report/style.h"

namespace tokenpace {

std::string render_published(const PublishedQuestion& question,
                             std::span<const PublishedEstimate> estimates, const Style& style);
std::string render_published_json(std::span<const PublishedEstimate> estimates);

}  // namespace tokenpace
