#include "net/tls.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <array>
#include <new>

#include "base/error.h"
#include "base/text.h"

namespace tokenpace::net {
namespace {

std::string take_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return errno_text(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

TlsSession::Wire& wire_of(BIO* bio) { return *static_cast<TlsSession::Wire*>(BIO_get_data(bio)); }

// OpenSSL's own memory BIOs would hold two buffers for each of ten thousand connections.
const BIO_METHOD* wire_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
    BIO_meth_set_read(made, [](BIO* bio, char* buffer, int size) {
      std::string_view& in = wire_of(bio).in;
      BIO_clear_retry_flags(bio);
      if (in.empty()) {
        BIO_set_retry_read(bio);
        return -1;
      }
      const std::size_t copied = in.copy(buffer, size);
      in.remove_prefix(copied);
      return static_cast<int>(copied);
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      wire_of(bio).out->append(bytes, size);
      return size;
    });
    BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method;
}

TlsContext new_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context)
    throw Error("TLS is not available: " + take_error() + ".", "Check OpenSSL's set-up.");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  return context;
}

void expect_host(SSL* ssl, std::string host) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (SSL_set1_host(ssl, host.c_str()) != 1) throw std::bad_alloc();
  SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
}

// The OpenSSL in a Python wheel looks for certificates where its build machine kept them.
void trust_the_system(SSL_CTX* context) {
  SSL_CTX_set_default_verify_paths(context);
  const auto exists = [](const char* path) { return ::access(path, F_OK) == 0; };
  if (system_environment("SSL_CERT_FILE") || system_environment("SSL_CERT_DIR") ||
      exists(X509_get_default_cert_file()) || exists(X509_get_default_cert_dir()))
    return;
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt",                 // Debian, Arch
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
                             "/etc/ssl/ca-bundle.pem",                             // openSUSE
                             "/etc/ssl/cert.pem"}) {
    if (exists(bundle) && SSL_CTX_load_verify_file(context, bundle) == 1) break;
  }
  ERR_clear_error();
}

}  // namespace

TlsContext client_tls(const TlsTrust& trust) {
  TlsContext context = new_context(TLS_client_method());
  SSL_CTX_set_verify(context.get(), trust.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (!trust.ca_file) {
    trust_the_system(context.get());
    return context;
  }
  if (SSL_CTX_load_verify_file(context.get(), trust.ca_file->c_str()) != 1) {
    throw Error(fmt::format("cannot read the authorities in {}: {}.", *trust.ca_file, take_error()),
                "Name a PEM file: text that holds -----BEGIN CERTIFICATE-----.");
  }
  // Whatever the user names is trusted, be it a root, an intermediate or the server's own.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  return context;
}

TlsContext server_tls(const std::string& certificate_file, const std::string& key_file) {
  TlsContext context = new_context(TLS_server_method());
  SSL_CTX_set_num_tickets(context.get(), 0);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    throw Error(fmt::format("cannot use {} with {}: {}.", certificate_file, key_file, take_error()),
                "Name a PEM certificate and its own unencrypted PEM key.");
  }
  return context;
}

TlsSession::TlsSession(const TlsContext& context, const std::optional<TlsClient>& client)
    : ssl_(SSL_new(context.get())) {
  BIO* bio = BIO_new(wire_method());
  if (ssl_ == nullptr || bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, &wire_);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
  if (client) {
    expect_host(ssl_, client->host);
    constexpr std::array<unsigned char, 12> both{2,   'h', '2', 8,   'h', 't',
                                                 't', 'p', '/', '1', '.', '1'};
    const auto offer = std::span(both).subspan(client->offers_http2 ? 0 : 3);
    SSL_set_alpn_protos(ssl_, offer.data(), static_cast<unsigned>(offer.size()));
    SSL_set_connect_state(ssl_);
  } else {
    SSL_set_accept_state(ssl_);
  }
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

bool TlsSession::established() const { return SSL_is_init_finished(ssl_) == 1; }

bool TlsSession::agreed_on_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_, &name, &size);
  return size == 2 && name[0] == 'h' && name[1] == '2';
}

TlsSession::Outcome TlsSession::receive(std::string_view wire_in, std::string& plain,
                                        std::string& wire_out) {
  thread_local std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  wire_ = {.in = wire_in, .out = &wire_out};
  if (!established()) ERR_clear_error();
  int size = 0;
  while ((size = SSL_read(ssl_, record.data(), record.size())) > 0) {
    plain.append(record.data(), size);
    if (wire_.in.empty() && SSL_has_pending(ssl_) == 0) return Outcome::open;
  }
  const int reason = SSL_get_error(ssl_, size);
  if (reason == SSL_ERROR_WANT_READ) return Outcome::open;
  if (reason == SSL_ERROR_ZERO_RETURN) return Outcome::closed;
  const auto verified = SSL_get_verify_result(ssl_);
  const std::string detail = take_error();
  const bool rejected = verified != X509_V_OK && SSL_get_verify_mode(ssl_) != SSL_VERIFY_NONE;
  failure_ = rejected ? TlsFailure::certificate : TlsFailure::protocol;
  error_ = rejected ? fmt::format("bad certificate: {}", X509_verify_cert_error_string(verified))
                    : "TLS failed: " + detail;
  return Outcome::failed;
}

void TlsSession::send(std::string_view plain, std::string& wire_out) {
  wire_ = {.out = &wire_out};
  std::size_t written = 0;
  // A session that cannot write has already failed, or will on its next read.
  if (SSL_write_ex(ssl_, plain.data(), plain.size(), &written) != 1) ERR_clear_error();
}

void TlsSession::send_close_notify(std::string& wire_out) {
  wire_ = {.out = &wire_out};
  if (established() && error_.empty() && SSL_shutdown(ssl_) < 0) ERR_clear_error();
}

}  // namespace tokenpace::net
