#pragma once

// TLS for clients and servers, on OpenSSL.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct ssl_ctx_st;
struct ssl_st;

namespace tokenpace::net {

// Settings shared by many connections, on any thread.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

struct TlsTrust {
  std::optional<std::string> ca_file;  // in place of the system's authorities
  bool insecure = false;
};

// These throw Error.
TlsContext client_tls(const TlsTrust& trust);
TlsContext server_tls(const std::string& certificate_file, const std::string& key_file);

struct TlsClient {
  std::string host;  // the name that it expects
  bool offers_http2 = false;
};

enum class TlsFailure : std::uint8_t { none, certificate, protocol };

// One connection's TLS state. It does no I/O, so that the socket beneath keeps its packet times.
class TlsSession {
 public:
  // Without `client`, it is a server's.
  TlsSession(const TlsContext& context, const std::optional<TlsClient>& client);
  ~TlsSession();
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;

  enum class Outcome : std::uint8_t { open, closed, failed };

  // Consumes all of `wire_in`. Appends what it deciphers to `plain`, and any answer to `wire_out`.
  // A client begins the handshake by calling it with no input.
  Outcome receive(std::string_view wire_in, std::string& plain, std::string& wire_out);
  void send(std::string_view plain, std::string& wire_out);
  void send_close_notify(std::string& wire_out);

  [[nodiscard]] bool established() const;
  [[nodiscard]] bool agreed_on_http2() const;
  [[nodiscard]] const std::string& error() const { return error_; }
  [[nodiscard]] TlsFailure failure() const { return failure_; }

  struct Wire {
    std::string_view in;
    std::string* out = nullptr;
  };

 private:
  ssl_st* ssl_;
  Wire wire_;
  std::string error_;
  TlsFailure failure_ = TlsFailure::none;
};

}  // namespace tokenpace::net
