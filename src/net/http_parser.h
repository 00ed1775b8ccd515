#pragma once

// An incremental parser of HTTP/1.1 requests and responses.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/headers.h"
#include "base/prefetch.h"

namespace tokenpace::net {

struct HttpHead {
  int status = 0;              // of a response
  std::string method, target;  // of a request
  Headers headers;
  std::optional<std::uint64_t> content_length;
  bool old_version = false;  // HTTP/1.0
  std::string request_id;    // for its reply, where the server gives them
};

constexpr std::string_view request_id_header = "x-request-id";

std::string_view reason_phrase(int status);

// The input may be split anywhere. Interim (1xx) responses are skipped, but for a 101 as an
// upgrade_response.
class HttpParser {
 public:
  static constexpr std::size_t max_head_bytes = 65'536;

  enum class Kind : std::uint8_t { request, response, upgrade_response };
  enum class Progress : std::uint8_t { incomplete, complete, malformed };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_head(HttpHead& head) = 0;  // it may move from `head`
    virtual void on_body(std::string_view bytes) = 0;
  };

  HttpParser(Kind kind, Listener& listener);
  ~HttpParser();

  void list_hot_memory(PrefetchList& list) const;
  Progress feed(std::string_view bytes);
  // The peer closed cleanly, which completes a body that has no other framing.
  Progress finish();
  // Starts on the next message, dropping any bytes that followed the last.
  void reset(bool answers_head = false);

  // Once complete: may the connection carry another message? Not if bytes followed this one.
  [[nodiscard]] bool reusable() const;
  [[nodiscard]] std::string_view rest() const;  // once complete: the bytes that followed
  [[nodiscard]] const std::string& error() const;
  [[nodiscard]] bool head_too_large() const;  // is that the error?

  class Engine;

 private:
  std::unique_ptr<Engine> engine_;
};

}  // namespace tokenpace::net
