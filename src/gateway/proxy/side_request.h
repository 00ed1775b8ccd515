#pragma once

// A request to a second target that an attempt depends on, such as a prefill.

#include <functional>
#include <string_view>

#include "gateway/proxy/upstream_request.h"
#include "gateway/routing/ticket.h"

namespace tokenpace::gateway {

class SideRequest {
 public:
  virtual ~SideRequest() = default;

  virtual bool begin(const UpstreamOptions& options) = 0;  // false where no target can take it
  virtual bool retry(UpstreamOptions& options) = 0;        // false where that would not help
  virtual void cancel(routing::Report::Verdict verdict) = 0;

  [[nodiscard]] virtual Technique technique() const = 0;
  [[nodiscard]] virtual std::string_view purpose() const = 0;  // for error messages
  [[nodiscard]] virtual bool comes_first() const = 0;          // else the attempt is sent beside it
  [[nodiscard]] virtual bool running() const = 0;
  [[nodiscard]] virtual bool succeeded() const = 0;
  [[nodiscard]] virtual UpstreamOptions for_attempt(UpstreamOptions options) const = 0;
  [[nodiscard]] virtual const UpstreamRequest& upstream_request() const = 0;

  [[nodiscard]] bool delays_attempt() const { return running() && comes_first(); }

  std::function<void()> on_end;  // it has succeeded or failed; not called when it is cancelled
};

}  // namespace tokenpace::gateway
