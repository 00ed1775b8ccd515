#include "net/http_parser.h"

// Beast 1.81 asserts that five bytes of a last chunk are at hand, where three are enough and its
// code copes with three. A read can end there.
#define BOOST_DISABLE_ASSERTS

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>
#include <optional>

namespace tokenpace::net {

namespace http = boost::beast::http;

class HttpParser::Engine {
 public:
  virtual ~Engine() = default;
  virtual Progress feed(std::string_view bytes) = 0;
  virtual Progress finish() = 0;
  virtual void reset(bool answers_head) = 0;
  [[nodiscard]] virtual bool reusable() const = 0;

  std::string error, unparsed;
  bool head_too_large = false;
};

namespace {

using ErrorCode = boost::beast::error_code;
using Text = boost::beast::string_view;
using Progress = HttpParser::Progress;

// Beast's parser for one message, passing the body on without keeping it.
template <bool is_request>
class Message final : public http::basic_parser<is_request> {
 public:
  Message(HttpParser::Listener& listener, bool answers_head, bool upgrades)
      : listener_(listener), upgrades_(upgrades) {
    this->eager(true);
    this->skip(answers_head);
    this->header_limit(HttpParser::max_head_bytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  [[nodiscard]] bool interim() const {
    return head_.status / 100 == 1 && (!upgrades_ || head_.status != 101);
  }

  // As put(), but counting the whole head against its limit: Beast starts afresh at each call.
  void take(std::string_view& bytes, ErrorCode& code) {
    const std::size_t room =
        this->is_header_done() ? bytes.size() : HttpParser::max_head_bytes - head_bytes_;
    const bool cut = room < bytes.size();
    const std::size_t used =
        this->put(boost::asio::buffer(bytes.data(), cut ? room : bytes.size()), code);
    bytes.remove_prefix(used);
    if (!this->is_header_done()) head_bytes_ += used;
    if (cut && code == http::error::need_more) {
      code = this->is_header_done() ? ErrorCode{} : http::error::header_limit;
    }
  }

 private:
  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       ErrorCode& /*error*/) override {
    head_.method = method;
    head_.target = target;
    head_.old_version = version < 11;
  }
  void on_response_impl(int status, Text /*reason*/, int /*version*/,
                        ErrorCode& /*error*/) override {
    head_.status = status;
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, ErrorCode& error) override {
    // A field takes many times its size in memory, if it is short.
    constexpr std::size_t usual = 12, most = 1'000;
    if (is_request && head_.headers.size() == most) error = http::error::header_limit;
    if (head_.headers.empty()) head_.headers.reserve(usual);
    head_.headers.push_back({.name = name, .value = value});
  }
  void on_header_impl(ErrorCode& /*error*/) override {
    if (const auto length = this->content_length()) head_.content_length = *length;
    if (!interim()) listener_.on_head(head_);
    Headers().swap(head_.headers);
  }
  std::size_t on_body_impl(Text body, ErrorCode& /*error*/) override {
    listener_.on_body(body);
    return body.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, ErrorCode& error) override {
    return on_body_impl(body, error);
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         ErrorCode& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            ErrorCode& /*error*/) override {}
  void on_finish_impl(ErrorCode& /*error*/) override {}

  HttpParser::Listener& listener_;
  bool upgrades_;
  HttpHead head_;
  std::size_t head_bytes_ = 0;
};

template <bool is_request>
class BeastEngine final : public HttpParser::Engine {
 public:
  BeastEngine(HttpParser::Listener& listener, bool upgrades)
      : listener_(listener),
        message_(std::in_place, listener, false, upgrades),
        upgrades_(upgrades) {}

  Progress feed(std::string_view bytes) override {
    // Beast takes a header or a chunk's size line only when it is given the whole of it.
    thread_local std::string joined;
    if (!unparsed.empty()) bytes = joined.assign(unparsed).append(bytes);
    ErrorCode code;
    // Beast would wait for a whole head from a peer that speaks something else, such as TLS.
    if (!message_->got_some() && !bytes.empty() && (bytes[0] < 'A' || bytes[0] > 'Z')) {
      code = http::error::bad_version;
    }
    while (!bytes.empty() && !message_->is_done() && !code) {
      message_->take(bytes, code);
      if (message_->is_done() && message_->interim()) reset(answers_head_);
    }
    unparsed = bytes;
    if (message_->is_done()) return Progress::complete;
    if (code == http::error::header_limit ||
        (code == http::error::need_more && bytes.size() > HttpParser::max_head_bytes)) {
      head_too_large = true;
      error = "headers over the limit of 64 KiB";
      if (is_request) error += " or 1,000 fields";
    } else if (code && code != http::error::need_more) {
      error = "not HTTP/1.1 (" + code.message() + ")";
    }
    return error.empty() ? Progress::incomplete : Progress::malformed;
  }

  Progress finish() override {
    if (!message_->is_header_done()) return Progress::incomplete;
    ErrorCode code;
    message_->put_eof(code);
    return code ? Progress::incomplete : Progress::complete;
  }

  void reset(bool answers_head) override {
    answers_head_ = answers_head;
    message_.emplace(listener_, answers_head, upgrades_);
    unparsed.clear();
    error.clear();
    head_too_large = false;
  }

  [[nodiscard]] bool reusable() const override {
    return message_->is_done() && message_->keep_alive() && unparsed.empty();
  }

 private:
  HttpParser::Listener& listener_;
  std::optional<Message<is_request>> message_;
  bool upgrades_, answers_head_ = false;
};

}  // namespace

std::string_view reason_phrase(int status) {
  const http::status known = http::int_to_status(status);
  return known == http::status::unknown ? "Error" : std::string_view(http::obsolete_reason(known));
}

HttpParser::HttpParser(Kind kind, Listener& listener) {
  if (kind == Kind::request) {
    engine_ = std::make_unique<BeastEngine<true>>(listener, false);
  } else {
    engine_ = std::make_unique<BeastEngine<false>>(listener, kind == Kind::upgrade_response);
  }
}

HttpParser::~HttpParser() = default;
void HttpParser::list_hot_memory(PrefetchList& list) const {
  list.add(engine_.get(), sizeof(BeastEngine<false>));
}
Progress HttpParser::feed(std::string_view bytes) { return engine_->feed(bytes); }
Progress HttpParser::finish() { return engine_->finish(); }
void HttpParser::reset(bool answers_head) { engine_->reset(answers_head); }
bool HttpParser::reusable() const { return engine_->reusable(); }
std::string_view HttpParser::rest() const { return engine_->unparsed; }
const std::string& HttpParser::error() const { return engine_->error; }
bool HttpParser::head_too_large() const { return engine_->head_too_large; }

}  // namespace tokenpace::net
