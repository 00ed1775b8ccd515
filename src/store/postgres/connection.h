#pragma once
// A thin wrapper of libpq. Every failure is an Error that names the database and a fix, with the
// status `no_result` where it may pass by itself.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/value.h"
#include "store/postgres/address.h"

struct pg_conn;
struct pg_result;

namespace tokenpace::postgres {

// In PostgreSQL's binary format.
class Rows {
 public:
  explicit Rows(pg_result* result);

  [[nodiscard]] int size() const;
  [[nodiscard]] std::int64_t changes() const;
  [[nodiscard]] std::optional<std::string_view> bytes(int row, int column) const;
  [[nodiscard]] std::string text(int row, int column) const;
  [[nodiscard]] std::int64_t integer(int row, int column) const;  // or a boolean; 0 for null

 private:
  friend class Connection;
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

std::int64_t integer_in(std::string_view bytes);
WallTime time_in(std::string_view bytes);

// PostgreSQL takes no NUL and nothing but UTF-8.
std::string storable(std::string_view text);

// It connects when it is first used, and again after it was cut off.
class Connection {
 public:
  // `patience` is for each statement.
  Connection(Address address, std::optional<Duration> patience);

  Rows run(const std::string& sql, std::initializer_list<Value> parameters = {});
  // Gives each row as it comes, so that the server reads on meanwhile. `visit` must not use this.
  void stream(const std::string& sql, std::initializer_list<Value> parameters,
              const std::function<void(const Rows&)>& visit);
  void copy(const std::string& sql, std::string_view rows);  // COPY … FROM STDIN
  // Rolls back if `work` throws. Calls may nest.
  void transaction(const std::function<void()>& work);
  void without_hurry(const std::function<void()>& work);

  [[nodiscard]] const std::string& name() const { return address_.name; }

 private:
  void connect();
  void send(const std::string& sql, std::initializer_list<Value> parameters);
  Rows receive(const std::function<void(const Rows&)>& on_row = {});
  [[noreturn]] void cut_off(const std::string& cause);
  [[nodiscard]] std::string safe(std::string_view message) const;

  Address address_;
  std::optional<Duration> patience_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  Instant silent_until_;
  bool in_transaction_ = false;
};

}  // namespace tokenpace::postgres
