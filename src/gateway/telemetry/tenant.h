#pragma once

// Identifies the tenant that sent a request, or that views a page or a scrape.

#include <cstdint>

namespace tokenpace::telemetry {

using TenantId = std::uint64_t;  // the hash of a key's name

// As a viewer it sees all traffic: an admin, or anyone where there are no keys. As a sender it
// stands for all the traffic of a gateway with no keys.
constexpr TenantId everyone = 0;

constexpr bool sees(TenantId viewer, TenantId owner) {
  return viewer == everyone || viewer == owner;
}

}  // namespace tokenpace::telemetry
