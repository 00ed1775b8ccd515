#include "store/postgres/address.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "base/url.h"

namespace tokenpace::postgres {
namespace {

bool is_this_machine(std::string_view host) {
  return host.empty() || host.starts_with('/') || Url{.host = std::string(host)}.is_loopback();
}

// libpq would take a part of such a password for the host, and name it in an error.
bool has_unescaped_password(std::string_view url) {
  const std::string_view rest = url.substr(url.find("://") + 3);
  const std::size_t last = rest.rfind('@');
  return last != std::string_view::npos && rest.find_first_of("@/") < last;
}

}  // namespace

bool is_address(std::string_view location) {
  return location.starts_with("postgres://") || location.starts_with("postgresql://");
}

Address::Address(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  // libpq's own message would quote the URL.
  if (!options || has_unescaped_password(url))
    throw Error("the database's URL cannot be read.",
                "Write it like postgres://USER@HOST:5432/NAME?sslmode=require, with the password "
                "in PGPASSWORD. In a URL, write @ as %40, / as %2F and % as %25.");
  for (const PQconninfoOption* each = options.get(); each->keyword != nullptr; ++each) {
    if (each->val != nullptr) settings[each->keyword] = each->val;
  }
  const auto given = [&](const std::string& setting, const char* variable) {
    return settings.contains(setting) ? settings[setting]
                                      : system_environment(variable).value_or("");
  };
  const std::string user = given("user", "PGUSER");
  const std::string host = given("host", "PGHOST");
  const std::string port = given("port", "PGPORT");
  name = printable(fmt::format("postgres://{}{}{}/{}", user.empty() ? "" : user + "@", host,
                               port.empty() ? "" : ":" + port, given("dbname", "PGDATABASE")));

  // By default libpq checks no certificate, and falls back to plain text.
  const std::string hosts = host + "," + given("hostaddr", "PGHOSTADDR");
  if (given("sslmode", "PGSSLMODE").empty() &&
      !std::ranges::all_of(split(hosts, ','), is_this_machine))
    settings["sslmode"] = "verify-full";
  settings["client_encoding"] = "UTF8";
  settings.insert({{"fallback_application_name", "tokenpace"},
                   {"gssencmode", "disable"},
                   {"keepalives_idle", "30"}});
}

}  // namespace tokenpace::postgres
