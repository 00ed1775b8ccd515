#pragma once
// Reads a server's list of models, and chooses the one to ask for.

#include <optional>
#include <string>
#include <vector>

#include "llm/client/probe.h"
#include "llm/dialect/dialect.h"
#include "model/target.h"

namespace tokenpace::loadgen {

// What a server's model list says.
struct Discovery {
  std::vector<llm::ListedModel> models;  // empty where it has no list
  std::optional<Duration> quickest_listing;
  std::optional<std::string> connect_error;

  [[nodiscard]] bool simulated() const;
  [[nodiscard]] std::optional<std::string> engine() const;
};

Discovery discover(llm::Probe& probe, const Target& target, const net::Route& route);

// The model to ask for: the user's, else the only one listed, else none. Throws Error where the
// user must choose, or named one that the server would silently replace.
std::optional<std::string> choose_model(const Discovery& discovery, const Target& target);

// Could these be two spellings of one model, such as an alias and its dated version?
bool same_model(std::string_view asked, std::string_view answered);

// "Did you mean b? The server lists a, b, c and 12 more."
std::string list_models(const Discovery& discovery, const Target& target);

}  // namespace tokenpace::loadgen
