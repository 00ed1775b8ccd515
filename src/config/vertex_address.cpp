#include "config/vertex_address.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tokenpace::config {
namespace {

// Each maker's SDK has variables of its own. That of the model's maker comes first.
std::optional<std::string> from_variables(const TargetSettings& settings,
                                          const Environment& environment, const char* googles,
                                          const char* anthropics) {
  const bool claude = names_claude(settings);
  if (auto value = environment(claude ? anthropics : googles)) return value;
  return environment(claude ? googles : anthropics);
}

// It becomes part of a host's name.
std::string location_of(const TargetSettings& settings, const Environment& environment) {
  std::string location =
      settings.region
          ? *settings.region
          : from_variables(settings, environment, "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
                .value_or("global");
  if (location.empty() ||
      location.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    throw Error("the location of a vertex target is not one of Google Cloud's.",
                "Give one, as in --region us-east5 or --region global.");
  }
  return location;
}

std::string location_at(const Url& url, const TargetSettings& settings,
                        const Environment& environment) {
  const std::string& host = url.host;
  if (host == "aiplatform.googleapis.com") return "global";
  if (host.ends_with("-aiplatform.googleapis.com")) return host.substr(0, host.rfind('-'));
  if (host.ends_with(".rep.googleapis.com")) return std::string(split(host, '.').at(1));
  return location_of(settings, environment);
}

std::string project_of(const TargetSettings& settings, const Environment& environment) {
  const auto project = settings.project
                           ? settings.project
                           : from_variables(settings, environment, "GOOGLE_CLOUD_PROJECT",
                                            "ANTHROPIC_VERTEX_PROJECT_ID");
  if (project && !project->empty()) return percent_encoded(*project, ":");
  throw Error("vertex needs a Google Cloud project.",
              R"(Set GOOGLE_CLOUD_PROJECT, or give a named target project = "my-project".)");
}

}  // namespace

bool names_claude(const TargetSettings& settings) {
  return settings.api ? settings.api == Api::anthropic
                      : contains(settings.model.value_or(""), "claude");
}

std::string vertex_url(const TargetSettings& settings, const Environment& environment) {
  if (auto url = environment(names_claude(settings) ? "ANTHROPIC_VERTEX_BASE_URL"
                                                    : "GOOGLE_VERTEX_BASE_URL"))
    return *url;
  const std::string location = location_of(settings, environment);
  if (location == "global") return "https://aiplatform.googleapis.com";
  return is_one_of(location, {"us", "eu"})
             ? fmt::format("https://aiplatform.{}.rep.googleapis.com", location)
             : fmt::format("https://{}-aiplatform.googleapis.com", location);
}

void complete_vertex_url(Target& target, const TargetSettings& settings,
                         const Environment& environment) {
  std::string& path = target.url.path;
  while (path.ends_with('/')) path.pop_back();
  if (contains_any(path, {"/publishers/", "/endpoints/"})) return;
  if (!contains(path, "/projects/")) {
    if (!path.ends_with("/v1") && !path.ends_with("/v1beta1")) path += "/v1";
    path += "/projects/" + project_of(settings, environment);
  }
  if (!contains(path, "/locations/"))
    path += "/locations/" + location_at(target.url, settings, environment);
  if (target.api == Api::anthropic) {
    path += "/publishers/anthropic";
  } else {
    path += target.api == Api::gemini ? "/publishers/google" : "/endpoints/openapi";
  }
}

}  // namespace tokenpace::config
