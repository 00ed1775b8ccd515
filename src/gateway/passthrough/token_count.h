#pragma once

// Counts a prompt's tokens at a target of another API, or estimates them where it has no counter.

#include <optional>
#include <string_view>
#include <variant>

#include "gateway/proxy/upstream_request.h"

namespace tokenpace::gateway {

class TranslatedCount {
 public:
  TranslatedCount(const RequestContext& context, const Upstream& upstream)
      : context_(context), upstream_(upstream) {}

  // The request for the target, or the answer where there is nothing to ask.
  std::variant<Outbound, net::Response> begin();
  [[nodiscard]] net::Response answer(const UpstreamRequest& asked) const;

 private:
  [[nodiscard]] net::Response reply(std::optional<std::int64_t> counted) const;

  const RequestContext& context_;
  const Upstream& upstream_;
  std::string_view member_;  // of the target's reply
  bool guessed_path_ = false;
};

}  // namespace tokenpace::gateway
