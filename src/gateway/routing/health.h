#pragma once

// Tracks a target's failures, and whether they eject it for one tenant or for all.

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "gateway/routing/circuit_breaker.h"

namespace tokenpace::routing {

// Whose circuit breaker a request is testing.
enum class Probe : std::uint8_t { none, tenants, shared };

// A request's own content or headers can provoke almost any error, so a failure counts for its own
// tenant alone. It counts for all once three tenants have failed with no answer in between, or
// where the target cannot be reached.
class Health {
 public:
  static constexpr std::size_t tenants_to_confirm = 3, most_tenants = 1'024, most_models = 64;
  static constexpr Duration denial_believed_for = 1min, answer_vouches_for = 1min;

  struct View {
    bool ejected = false, failing = false;
    Probe probe = Probe::none;  // that its next request would be
    double failure_share = 0;
    Instant paused_until;
  };
  [[nodiscard]] View seen_by(std::uint64_t tenant, Instant at) const;
  [[nodiscard]] bool lacks(std::uint64_t tenant, std::uint64_t model, Instant at) const;

  // For the operator: is it ejected, or paused, for every tenant that has used it recently?
  [[nodiscard]] bool ejected() const { return shared_.open() || ejected_for_its_users_; }
  [[nodiscard]] Failure cause() const { return cause_; }  // of the ejection
  [[nodiscard]] bool serves_another(std::uint64_t tenant, Instant at) const;

  void count_call(std::uint64_t tenant);
  void begin_probe(std::uint64_t tenant, Probe probe, Instant late_at);
  void probe_failed(std::uint64_t tenant, Probe probe, Failure how, Instant at);
  void probe_told_nothing(std::uint64_t tenant, Probe probe, Instant at);

  void answered(std::uint64_t tenant, Instant at);
  void succeeded(std::uint64_t tenant);
  void failed(std::uint64_t tenant, Failure how, Instant sent_at, Instant at);
  void is_late(std::uint64_t tenant, Instant sent_at, Instant at);  // and may yet be answered
  void pause(std::uint64_t tenant, Instant until, Instant at);
  void deny(std::uint64_t tenant, std::uint64_t model, Instant at);

 private:
  struct Tenant {
    CircuitBreaker breaker;
    Instant paused_until, failed_at;
    std::map<std::uint64_t, Instant> lacking;  // by model: until when to believe it
  };
  struct Answer {
    std::uint64_t tenant = 0;
    Instant at = Instant::min();
  };

  [[nodiscard]] const Tenant* find(std::uint64_t tenant) const;
  CircuitBreaker* breaker_of(std::uint64_t tenant, Probe probe = Probe::tenants);
  Tenant& find_or_add(std::uint64_t tenant, Instant at);
  void strike(std::uint64_t tenant, Failure how, Instant sent_at, Instant at);
  bool confirms(std::uint64_t tenant);

  CircuitBreaker shared_;
  Instant paused_until_;
  std::unordered_map<std::uint64_t, Tenant> tenants_;  // those that have met a failure
  std::vector<std::uint64_t> failing_;                 // since the last answer
  std::array<Answer, 2> answers_;                      // the latest, to two different tenants
  bool ejected_for_its_users_ = false;
  Failure cause_ = Failure::error;
};

}  // namespace tokenpace::routing
