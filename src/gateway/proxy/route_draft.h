#pragma once

// A route whose configuration is being checked, as its techniques see it.

#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "gateway/proxy/config_snapshot.h"

namespace tokenpace::gateway {

struct RouteDraft {
  const std::string& name;
  const config::RouteSettings& settings;
  const std::vector<TargetSetup>& opened;
  // Opens a target by the name that a file gives it, once, and says what it is called from then on.
  std::function<std::string(const std::string& name)> open;
  const std::map<std::string, config::RouteSettings>& routes;  // all, with their targets opened

  [[nodiscard]] Error error(const std::string& cause, const std::string& fix) const;
  [[nodiscard]] const Target& target(const std::string& target_name) const;
  // Opens another target that will see the route's prompts, and corrects its name. Throws Error.
  void open_beside(std::string& target_name) const;
  // For a technique that sends requests when no client's key is at hand. Throws Error.
  void require_own_keys(std::string_view table) const;
  // These two are for one target, which need not be the route's. They throw Error.
  void require_own_key(const std::string& target_name, std::string_view table) const;
  void require_region(const std::string& target_name) const;
};

}  // namespace tokenpace::gateway
