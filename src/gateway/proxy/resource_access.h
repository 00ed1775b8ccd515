#pragma once

// Restricts each key to the ids that it created. docs/reference/keys.md gives the rules.

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "gateway/ownership/resource_ids.h"
#include "gateway/ownership/resource_table.h"
#include "gateway/proxy/access.h"
#include "llm/dialect/endpoint.h"
#include "net/server.h"

namespace tokenpace::gateway {

// Checks the ids in one request.
class ResourceCheck {
 public:
  // With no key nothing is refused, and the ids only say where the request must go.
  ResourceCheck(const ResourceTable& table, const Key* key);

  // Its path, headers and body.
  void check_request(const net::ReceivedRequest& request, const llm::Endpoint& endpoint);
  void check_json(std::string_view body);

  std::optional<Problem> problem;
  std::vector<std::uint64_t> targets;       // that hold what it refers to, as in Resource
  bool refers = false;                      // to anything stored, known or not
  std::optional<std::uint64_t> unknown_id;  // that it refers to, and that no key is known to own
  bool owns_subject = true;                 // the id in its path, if it has one
  std::vector<std::uint64_t> all_ids;       // with a key: whatever in it looks like an id

 private:
  void check(std::string_view id, IdUse use, std::string_view field, bool changes = false);
  void check_head(const net::HttpHead& head, const llm::Endpoint& endpoint);
  void check_form(std::string_view content_type, std::string_view body);

  const ResourceTable& table_;
  const Key* key_;
  std::uint64_t owner_;
};

// Is it the key's, and the output of a batch? Any other file holds whatever was uploaded.
bool holds_batch_results(const ResourceTable& table, const Key* key, std::string_view file);

bool may_list(const ResourceTable& table, const Key& key, std::string_view id);

// Finds the ids that a request created in its reply, so that their owner is saved before the client
// sees them.
class ResourceTracker {
 public:
  enum class Subject : std::uint8_t { none, transient, lasting };  // that the request creates

  // An id that the client itself sent never counts as new: some servers let clients choose ids.
  ResourceTracker(const Key* key, Subject subject, std::vector<std::uint64_t> named);

  std::vector<Resource> read(std::string_view bytes, const Upstream& from);

 private:
  static constexpr std::size_t most_ids = 200'000;  // for the results of the largest batch

  std::uint64_t owner_;
  Subject subject_;
  std::vector<std::uint64_t> named_;
  std::unordered_set<std::uint64_t> seen_;
  CreatedIdReader reader_;
};

// Of the candidates, the one that holds those resources, or else one at the same server, which may
// share its account. 0 where there is none; the first where no holder is known.
routing::Mask holder_among(const ConfigSnapshot& snapshot, const Route& route,
                           routing::Mask candidates, std::span<const std::uint64_t> targets);

}  // namespace tokenpace::gateway
