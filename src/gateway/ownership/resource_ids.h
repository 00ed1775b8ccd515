#pragma once

// Finds the ids of stored resources in the APIs' requests and replies.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/ownership/json_walker.h"

namespace tokenpace::gateway {

// Could a target have given it out as an id?
bool looks_like_id(std::string_view text);

enum class IdUse : std::uint8_t {
  reference,  // in a field that makes a target fetch what it names
  mention,    // anywhere else
};

// `field` is a path as in JsonWalker.
using IdVisitor = std::function<void(std::string_view id, IdUse use, std::string_view field)>;

// In a request's JSON, or one line of a batch's.
void find_ids_in_request(std::string_view json, const IdVisitor& visit);
// In a file that is uploaded. Only the lines of a batch can refer to anything.
void find_ids_in_file(std::string_view content, const IdVisitor& visit);

struct CreatedId {
  std::string id;
  bool lasting = false;
  bool is_subject = false;     // the reply is about it, and does not just contain it
  bool holds_results = false;  // a file that the target wrote
};

// Reads a reply, whole or streamed, for the ids that the target chose. It skips any field that a
// client or a model could have filled.
class CreatedIdReader final : JsonWalker::Visitor {
 public:
  std::vector<CreatedId> read(std::string_view bytes);

 private:
  void on_string(std::string_view path, std::string_view text) override;

  JsonWalker walker_;
  std::vector<CreatedId> found_;
};

}  // namespace tokenpace::gateway
