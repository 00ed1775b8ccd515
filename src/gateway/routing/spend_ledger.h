#pragma once

// What each key has spent and reserved, against its dollar limits. It has no clock and no lock.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "model/policy.h"

namespace tokenpace::routing {

// What one request may cost, before it is sent.
struct CostEstimate {
  SpendLimits limits;  // its key's
  WallTime at;
  double least_usd = 0, most_usd = 0;
  bool bounded = true;  // else `most_usd` is only a guess
};

struct Reservations {
  double count = 0, usd = 0;

  void add(Reservations more) {
    count += more.count;
    usd = count < 1 ? 0 : usd + more.usd;
  }
};

// What one replica tells the others about one key.
struct SpendDelta {
  std::uint64_t tenant = 0, writer = 0;
  Reservations made;        // since it last told them
  double reserved_usd = 0;  // all that it holds now
};

class SpendLedger {
 public:
  struct Shortfall {
    SpendPeriod period = SpendPeriod::day;
    bool only_reserved = false;  // so there may be room as soon as an open request ends
  };

  explicit SpendLedger(std::uint64_t writer) : writer_(writer) {}

  [[nodiscard]] std::uint64_t writer() const { return writer_; }
  [[nodiscard]] double spent(std::uint64_t tenant, SpendPeriod period, WallTime at) const;

  // A request needs room for its least cost, beside the most that those already open may cost.
  [[nodiscard]] std::optional<Shortfall> shortfall(std::uint64_t tenant,
                                                   const CostEstimate& cost) const;
  // Might the other replicas have taken that room, if they are reserving as fast as this one?
  [[nodiscard]] bool is_in_doubt(std::uint64_t tenant, const CostEstimate& cost) const;
  double reserve(std::uint64_t tenant, const CostEstimate& cost);  // returns how much
  void release(std::uint64_t tenant, double usd);
  void charge(std::uint64_t tenant, double usd, WallTime at);

  // Counts only rise, so they may be merged in any order, and twice.
  void merge(std::span<const SpendCount> counts);
  [[nodiscard]] std::vector<SpendCount> counts() const;
  std::vector<SpendCount> take_unsaved();

  // For one of several replicas.
  void take_changes(std::vector<SpendDelta>& deltas, std::vector<SpendCount>& counts);
  void learn(const SpendDelta& delta);    // another's
  void confirm(const SpendDelta& delta);  // its own, which all have now heard
  void forget_reservations(std::uint64_t writer);
  // `afresh`: none of the changes that it has published will be confirmed.
  void count_others(std::int64_t others, bool afresh);
  // Each unreachable replica is assumed to spend as this one does.
  void count_absent(std::int64_t absent);

 private:
  struct Daily {
    std::map<std::uint64_t, double> by_writer;
    double usd = 0, assumed_usd = 0;
    double dearest_usd = 0;  // of one request here
  };
  struct Account {
    std::map<Day, Daily> days;
    Reservations own, unpublished, unheard;
    std::map<std::uint64_t, double> others_usd;  // reserved, by writer
  };
  using Counts = std::map<std::tuple<std::uint64_t, std::uint64_t, Day>, SpendCount>;

  [[nodiscard]] const Account& account_of(std::uint64_t tenant) const;
  [[nodiscard]] double reserved(const Account& account) const;
  static double unspent(const Account& account, SpendPeriod period, const CostEstimate& cost);
  static double to_reserve(const Account& account, const CostEstimate& cost);
  void raise(const SpendCount& count);

  std::uint64_t writer_;
  std::unordered_map<std::uint64_t, Account> accounts_;
  std::map<std::uint64_t, std::optional<Day>> changed_;  // tenants, and the first day charged
  Counts unsaved_;
  double others_ = 0, absent_ = 0;
};

}  // namespace tokenpace::routing
