#include "gateway/server/query_key.h"

#include <algorithm>

#include "base/url.h"
#include "gateway/proxy/request_context.h"

namespace tokenpace::gateway {
namespace {

std::optional<net::HttpHead> with_key_moved(const net::HttpHead& head, const RequestTarget& address,
                                            const llm::Dialect& dialect) {
  std::optional<std::string> key;
  std::string target(address.path);
  for (const std::string_view parameter : split(address.query, '&')) {
    const std::size_t equals = parameter.find('=');
    if (equals != std::string_view::npos &&
        parameter.substr(0, equals) == dialect.client.key_parameter) {
      key = percent_decoded(parameter.substr(equals + 1));
    } else {
      target.append(target.size() == address.path.size() ? "?" : "&").append(parameter);
    }
  }
  if (!key) return std::nullopt;
  net::HttpHead moved = head;
  moved.target = std::move(target);
  // A decoded line break would end the header.
  const bool plain = std::ranges::all_of(*key, [](char c) { return c > ' ' && c <= '~'; });
  if (plain && find_header(head.headers, dialect.key_header).empty())
    moved.headers.push_back({std::string(dialect.key_header), std::move(*key)});
  return moved;
}

}  // namespace

std::optional<net::HttpHead> with_key_in_header(const net::HttpHead& head) {
  if (!contains(head.target, "?")) return std::nullopt;
  const RequestTarget address = address_of(head);
  for (const llm::Dialect* dialect : llm::dialects()) {
    // Under "/v1", only the key tells one API's list of models from another's.
    if (!dialect->client.key_parameter.empty() &&
        (address.rest.starts_with(dialect->listing) || api_of(head) == dialect->api))
      return with_key_moved(head, address, *dialect);
  }
  return std::nullopt;
}

}  // namespace tokenpace::gateway
