#include "store/postgres/connection.h"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenpace::postgres {
namespace {

constexpr Duration pause_after_silence = 10s;
constexpr const char* check_the_server = "Check that PostgreSQL is running, and can be reached.";

// The classes of SQLSTATE for connections, conflicts, resources, locks and shutdowns, and the code
// of a standby that has yet to be promoted.
bool may_pass(std::string_view state) {
  return is_one_of(state.substr(0, 2), {"08", "40", "53", "55", "57", "58"}) || state == "25006";
}

// An idle connection has something to read only when the server has ended it.
bool was_ended(PGconn* handle) {
  pollfd socket{.fd = PQsocket(handle), .events = POLLIN};
  while (::poll(&socket, 1, 0) > 0) {
    if (PQconsumeInput(handle) == 0) return true;
  }
  return PQstatus(handle) != CONNECTION_OK;
}

}  // namespace

Rows::Rows(pg_result* result) : result_(result, PQclear) {}

int Rows::size() const { return PQntuples(result_.get()); }

std::int64_t Rows::changes() const {
  return parse_as<std::int64_t>(PQcmdTuples(result_.get())).value_or(0);
}

std::optional<std::string_view> Rows::bytes(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(result_.get(), row, column),
                          PQgetlength(result_.get(), row, column));
}

std::string Rows::text(int row, int column) const {
  return std::string(bytes(row, column).value_or(""));
}

std::int64_t Rows::integer(int row, int column) const {
  return integer_in(bytes(row, column).value_or(""));
}

std::int64_t integer_in(std::string_view bytes) {
  std::uint64_t bits = 0;
  for (const unsigned char byte : bytes) bits = (bits << 8U) | byte;
  return static_cast<std::int64_t>(bits);
}

WallTime time_in(std::string_view bytes) {
  constexpr std::chrono::sys_days origin = std::chrono::year(2000) / 1 / 1;
  constexpr std::int64_t furthest = std::int64_t{1} << 60U;
  return origin + std::chrono::microseconds(std::clamp(integer_in(bytes), -furthest, furthest));
}

std::string storable(std::string_view text) {
  return text.find('\0') == std::string_view::npos && is_utf8(text) ? std::string(text)
                                                                    : printable(text);
}

Connection::Connection(Address address, std::optional<Duration> patience)
    : address_(std::move(address)), patience_(patience), handle_(nullptr, PQfinish) {
  address_.settings.try_emplace(
      "connect_timeout", std::to_string(std::min<Duration>(patience.value_or(10s), 10s) / 1s));
}

std::string Connection::safe(std::string_view message) const {
  const std::string line(trim(message.substr(0, message.find('\n'))));
  return printable(line.ends_with('.') ? line.substr(0, line.size() - 1) : line, 500);
}

// After a server has kept its caller waiting in vain, it is left alone for a while.
void Connection::connect() {
  if (now() < silent_until_) cut_off("it does not answer");
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [setting, value] : address_.settings) {
    names.push_back(setting.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  handle_.reset(PQconnectdbParams(names.data(), values.data(), 0));
  if (PQstatus(handle_.get()) == CONNECTION_OK) {
    PQsetNoticeProcessor(handle_.get(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
    PQsetnonblocking(handle_.get(), 1);
    // Compiling a query over many partitions takes far longer than running it.
    if (PQsendQuery(handle_.get(), "SET jit = off") == 0) cut_off(PQerrorMessage(handle_.get()));
    receive();
    return;
  }
  // libpq gives no code for a failure to connect.
  const std::string message = PQerrorMessage(handle_.get());
  handle_.reset();
  if (contains(message, "timeout expired")) silent_until_ = now() + pause_after_silence;
  const std::string cause = fmt::format("cannot connect to {}: {}.", name(), safe(message));
  if (contains_any(message, {"certificate", "does not support SSL", "sslmode"}))
    throw Error(cause,
                "Name the authority's certificate in the URL, as in ?sslrootcert=ca.pem. With "
                "?sslmode=require it is not checked, and with ?sslmode=disable there is no TLS.");
  if (contains_any(message, {"password", "authentication", "pg_hba.conf", "does not exist",
                             "permission denied", "invalid"}))
    throw Error(cause, "Check the user, the password in PGPASSWORD, and the database's name.");
  throw Error(cause, check_the_server, ExitStatus::no_result);
}

void Connection::cut_off(const std::string& cause) {
  handle_.reset();
  throw Error(fmt::format("the connection to {} was lost: {}.", name(), safe(cause)),
              check_the_server, ExitStatus::no_result);
}

void Connection::send(const std::string& sql, std::initializer_list<Value> parameters) {
  if (in_transaction_ && !handle_) cut_off("it ended during a transaction");
  if (!in_transaction_ && (!handle_ || was_ended(handle_.get()))) connect();
  std::vector<std::string> texts;
  texts.reserve(parameters.size());
  std::vector<const char*> values;
  for (const Value& parameter : parameters) {
    const auto* text = std::get_if<std::string>(&parameter);
    texts.push_back(text != nullptr ? storable(*text) : json_text(parameter));
    values.push_back(parameter == Value{} ? nullptr : texts.back().c_str());
  }
  if (PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                        values.data(), nullptr, nullptr, 1) == 0)
    cut_off(PQerrorMessage(handle_.get()));
}

Rows Connection::receive(const std::function<void(const Rows&)>& on_row) {
  Instant began = now();
  PGconn* handle = handle_.get();
  Rows last(nullptr);
  for (;;) {
    const int unsent = PQflush(handle);
    if (unsent < 0 || (PQisBusy(handle) != 0 && PQconsumeInput(handle) == 0))
      cut_off(PQerrorMessage(handle));
    if (PQisBusy(handle) == 0) {
      PGresult* next = PQgetResult(handle);
      if (next == nullptr) break;
      last = Rows(next);
      if (PQresultStatus(next) == PGRES_COPY_IN) return last;
      if (PQresultStatus(next) != PGRES_SINGLE_TUPLE) continue;
      on_row(last);
      began = now();
      continue;
    }
    if (patience_ && now() - began > *patience_) {
      silent_until_ = now() + pause_after_silence;
      cut_off("it did not answer within " + format_duration(*patience_));
    }
    pollfd socket{.fd = PQsocket(handle),
                  .events = static_cast<short>(unsent > 0 ? POLLIN | POLLOUT : POLLIN)};
    ::poll(&socket, 1, 250);
  }
  const PGresult* result = last.result_.get();
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return last;
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state == nullptr) cut_off(PQerrorMessage(handle));
  const std::string cause = fmt::format("the database {} failed: {}.", name(),
                                        safe(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)));
  if (may_pass(state)) throw Error(cause, "See its log, and try again.", ExitStatus::no_result);
  throw Error(cause,
              "A user who reads needs SELECT on tokenpace's tables. One who writes must own them, "
              "and be able to create more.");
}

Rows Connection::run(const std::string& sql, std::initializer_list<Value> parameters) {
  send(sql, parameters);
  return receive();
}

void Connection::stream(const std::string& sql, std::initializer_list<Value> parameters,
                        const std::function<void(const Rows&)>& visit) {
  send(sql, parameters);
  PQsetSingleRowMode(handle_.get());
  try {
    receive(visit);
  } catch (...) {
    handle_.reset();  // since more rows may be on their way
    throw;
  }
}

void Connection::copy(const std::string& sql, std::string_view rows) {
  run(sql);
  if (PQputCopyData(handle_.get(), rows.data(), static_cast<int>(rows.size())) != 1 ||
      PQputCopyEnd(handle_.get(), nullptr) != 1)
    cut_off(PQerrorMessage(handle_.get()));
  receive();
}

void Connection::transaction(const std::function<void()>& work) {
  if (in_transaction_) return work();
  run("BEGIN");
  in_transaction_ = true;
  try {
    work();
    run("COMMIT");
  } catch (...) {
    handle_.reset();  // which rolls back, whatever state it is in
    in_transaction_ = false;
    throw;
  }
  in_transaction_ = false;
}

void Connection::without_hurry(const std::function<void()>& work) {
  const std::optional<Duration> usual = std::exchange(patience_, std::nullopt);
  try {
    work();
  } catch (...) {
    patience_ = usual;
    throw;
  }
  patience_ = usual;
}

}  // namespace tokenpace::postgres
