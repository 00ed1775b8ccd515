#pragma once

// The interface of a technique: how it is set up on a route, and the three hooks that the proxy
// calls. docs/design/extending.md shows how to write one.

#include <string>

#include "gateway/proxy/parsed_prompt.h"
#include "gateway/proxy/request_outcome.h"
#include "gateway/proxy/route_draft.h"

namespace tokenpace::gateway {

// One technique on one route. All threads share it, so its hooks are const. What it remembers goes
// in the `state` of the request, the upstream or the snapshot, or in a member with its own lock.
class RouteTechnique {
 public:
  virtual ~RouteTechnique() = default;

  [[nodiscard]] virtual std::string name() const = 0;  // as serve lists it at the start

  // Checks its settings against the route's targets, and opens any others. Throws Error.
  virtual void prepare(const RouteDraft& /*draft*/) {}
  // Joins the route before any request does. `earlier` is the route that it replaces, or null.
  virtual void attach(Route& /*route*/, ConfigSnapshot& /*snapshot*/, const Route* /*earlier*/) {}

  // Before a request for text is routed. It may edit the body and choose among the targets.
  virtual void on_request(Worker& /*worker*/, RequestContext& /*context*/,
                          ParsedPrompt& /*prompt*/) const {}
  // Before each attempt at such a request is sent. It may set the attempt's options.
  virtual void on_attempt(Worker& /*worker*/, const RequestContext& /*context*/,
                          const Upstream& /*upstream*/, Attempt& /*attempt*/) const {}
  // Once, however the request ended, even if the other hooks never ran. It may add to the record,
  // and say what it saved.
  virtual void on_end(const RequestOutcome& /*outcome*/, Record& /*record*/) const {}
};

// Null where the route, which may be null too, does not use it.
template <class T>
const T* technique_of(const Route* route) {
  if (route == nullptr) return nullptr;
  for (const auto& technique : route->settings.techniques) {
    if (const auto* found = dynamic_cast<const T*>(technique.get())) return found;
  }
  return nullptr;
}

// Calls on_request of each of the route's techniques, and gives routing the prompt's prefixes.
void run_request_hooks(Worker& worker, RequestContext& context);

}  // namespace tokenpace::gateway
