#pragma once
// The output of `pick --published`.
#include <span>
#include <string>

#include "commands/pick/published.h"
#include "results/render/style.h"

namespace tokenpace::pick {

std::string render_published(const PublishedQuestion& question,
                             std::span<const PublishedEstimate> estimates,
                             const results::Style& style);
std::string render_published_json(std::span<const PublishedEstimate> estimates);

}  // namespace tokenpace::pick
