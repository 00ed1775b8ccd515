#pragma once
// Where Vertex AI serves a model: its host, project, location and publisher. These throw Error.

#include <string>

#include "base/text.h"
#include "config/config_file.h"
#include "model/target.h"

namespace tokenpace::config {

bool names_claude(const TargetSettings& settings);

// The address alone, with no project.
std::string vertex_url(const TargetSettings& settings, const Environment& environment);
// Adds whatever the URL lacks of /v1/projects/P/locations/L/publishers/NAME.
void complete_vertex_url(Target& target, const TargetSettings& settings,
                         const Environment& environment);

}  // namespace tokenpace::config
