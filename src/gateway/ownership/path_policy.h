#pragma once

#include <cstdint>
#include <string_view>

// What the gateway knows about the paths that it passes on without recording them.
namespace tokenpace::gateway {

struct PathPolicy {
  enum class Kind : std::uint8_t {
    lookup,      // stores nothing and runs no model, so any healthy target will do
    model_call,  // stores nothing
    create,      // the reply's id is the caller's
    list,        // of things that have owners
    by_id,       // about one such thing
    admin,       // shows or changes what all tenants share
    unknown,
  };
  Kind kind = Kind::unknown;
  std::string_view id;  // of by_id

  [[nodiscard]] bool understood() const { return kind < Kind::admin; }
};

// `path` has no "/v1" in front.
PathPolicy policy_of(std::string_view method, std::string_view path);

}  // namespace tokenpace::gateway
