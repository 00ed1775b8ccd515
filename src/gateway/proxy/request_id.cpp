#include "gateway/proxy/request_id.h"

#include <fmt/compile.h>

#include <algorithm>

#include "base/random.h"
#include "net/route.h"

namespace tokenpace::gateway {
namespace {

// It is stored and logged, so it must not be a sentence.
bool is_an_id(std::string_view text) {
  constexpr std::size_t longest = 128;
  return !text.empty() && text.size() <= longest &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

std::string request_id_for(const net::HttpHead& request) {
  const std::string_view sent = find_header(request.headers, net::request_id_header);
  if (is_an_id(sent)) return std::string(sent);
  thread_local Random random(fresh_seed());
  return fmt::format(FMT_COMPILE("req_{:016x}"), random.next());
}

bool pass_on_request_id(std::string& lines, std::string_view of_target,
                        const net::HttpHead& request) {
  if (of_target.empty() || of_target == request.request_id) return false;
  const bool adopted =
      is_an_id(of_target) && !is_an_id(find_header(request.headers, net::request_id_header));
  net::append_header(lines, adopted ? net::request_id_header : "x-tokenpace-target-request-id",
                     of_target);
  return adopted;
}

}  // namespace tokenpace::gateway
