#include "loadgen/runner/discovery.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::size_t longest_name = 500;

bool all_owned_by(const Discovery& discovery, std::string_view owner) {
  return !discovery.models.empty() && std::ranges::all_of(discovery.models, [&](const auto& model) {
    return model.owner == owner;
  });
}

}  // namespace

bool Discovery::simulated() const { return all_owned_by(*this, llm::simulators_owner); }

std::optional<std::string> Discovery::engine() const {
  for (const char* name : {"vllm", "sglang", "llamacpp"}) {
    if (all_owned_by(*this, name)) return name;
  }
  return std::nullopt;
}

Discovery discover(llm::Probe& probe, const Target& target, const net::Route& route) {
  constexpr int tries = 3;
  constexpr Duration time_for_repeats = 1500ms;
  const net::HttpRequest request{
      .method = "GET", .path = llm::listing_path(target), .headers = llm::request_headers(target)};
  const Instant start = now();
  Discovery discovery;
  for (int attempt = 0; attempt < tries && now() - start < time_for_repeats; ++attempt) {
    const llm::Probe::Page page = probe.get(request, route.connect_timeout + 500ms);
    if (attempt == 0) {
      discovery.connect_error = page.connect_error;
      if (page.status == 200) discovery.models = llm::decode_models(page.body);
    }
    if (page.status == 0) break;
    if (page.reused_connection) {
      discovery.quickest_listing =
          std::min(page.took, discovery.quickest_listing.value_or(page.took));
    }
  }
  std::erase_if(discovery.models, [](const auto& model) { return model.id.size() > longest_name; });
  return discovery;
}

bool same_model(std::string_view asked, std::string_view answered) {
  return contains(lower(asked), lower(answered)) || contains(lower(answered), lower(asked));
}

std::string list_models(const Discovery& discovery, const Target& target) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::string> names;
  names.reserve(discovery.models.size());
  for (const auto& model : discovery.models) names.push_back(redact(model.id, target.secrets));
  const std::string suggestion = target.model ? suggest(*target.model, names) : "";
  const std::size_t hidden = names.size() - std::min(names.size(), most_shown);
  names.resize(names.size() - hidden);
  return printable(fmt::format("{}The server lists {}{}.", suggestion, join(names, ", "),
                               hidden > 0 ? fmt::format(" and {} more", hidden) : ""));
}

std::optional<std::string> choose_model(const Discovery& discovery, const Target& target) {
  const auto& models = discovery.models;
  if (!target.model) {
    if (models.empty() && llm::dialect_of(target.api).needs_model) {
      throw Error(fmt::format("{} lists no model, and the {} API needs one.", target.name,
                              name_of(target.api)),
                  "Name it with --model, and check that the URL serves that API.");
    }
    if (models.size() <= 1) return models.empty() ? std::nullopt : std::optional(models[0].id);
    throw Error(fmt::format("{} has {} models.", target.name, models.size()),
                "Choose one with --model. " + list_models(discovery, target));
  }
  // llama.cpp answers to any name with the one model that it has.
  if (models.size() == 1 && all_owned_by(discovery, "llamacpp") &&
      !same_model(*target.model, models[0].id)) {
    throw Error(fmt::format("{} has no model \"{}\", and would answer with another.", target.name,
                            *target.model),
                "Leave out --model, or correct it. " + list_models(discovery, target));
  }
  return target.model;
}

}  // namespace tokenpace::loadgen
