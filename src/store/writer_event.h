#pragma once
// What the writer of live traffic reports about its store.

#include <cstdint>
#include <string>

namespace tokenpace::store {

struct WriterEvent {
  enum class Kind : std::uint8_t {
    store_failed,
    records_dropped,
    store_replaced,
    prune_failed,
    store_away,  // so records wait in the spool
    store_back,
  };
  Kind kind = Kind::store_failed;
  std::string cause;         // empty where nothing failed
  std::int64_t records = 0;  // dropped so far, or left in the store that was replaced

  // For store_away and store_back.
  [[nodiscard]] std::string spool_message() const {
    return kind == Kind::store_away ? "Records wait on this machine, because " + cause
                                    : "The database takes records again.";
  }
};

}  // namespace tokenpace::store
