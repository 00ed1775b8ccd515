#pragma once

// Classifies the paths that the gateway passes through.

#include <cstdint>
#include <string_view>

namespace tokenpace::gateway {

struct PathPolicy {
  enum class Kind : std::uint8_t {
    lookup,      // stores nothing and runs no model, so any healthy target will do
    model_call,  // stores nothing
    create,      // the id in the reply belongs to the requesting key
    list,        // lists resources that have owners
    by_id,       // about one such resource
    admin,       // shows or changes what all tenants share
    unknown,
  };
  Kind kind = Kind::unknown;
  std::string_view id;             // of by_id
  bool useful_only_whole = false;  // a model_call whose user waits for its last byte, and no more
  bool may_be_billed = false;

  [[nodiscard]] bool understood() const { return kind < Kind::admin; }
};

// `path` has no "/v1" in front.
PathPolicy policy_of(std::string_view method, std::string_view path);

}  // namespace tokenpace::gateway
