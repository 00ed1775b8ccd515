#include "results/summary/stage_owners.h"

#include <string_view>

#include "base/text.h"

namespace tokenpace::results {
namespace {

// As instrumentations of HTTP clients name their spans: "GET", "HTTP GET", "fetch GET https://…".
// "GET /search" is a server's, and says what it did.
bool is_transport(std::string_view name) {
  if (name.starts_with("fetch ")) {
    name.remove_prefix(std::string_view("fetch ").size());
    name = name.substr(0, name.find(' '));
  } else if (name.starts_with("HTTP ")) {
    name.remove_prefix(std::string_view("HTTP ").size());
  }
  return is_one_of(name, {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "HTTP", "dns.lookup",
                          "tcp.connect", "tls.connect"});
}

}  // namespace

std::vector<std::size_t> stage_owners(std::span<const Stage> stages) {
  std::vector<bool> wraps(stages.size());
  for (std::size_t i = stages.size(); i-- > 0;) {
    const Stage& stage = stages[i];
    if (stage.parent && (wraps[i] || stage.kind != Stage::Kind::span)) wraps[*stage.parent] = true;
  }
  std::vector<std::size_t> owners(stages.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Stage& stage = stages[i];
    owners[i] = i;
    if (!stage.parent || stage.kind != Stage::Kind::span) continue;
    const std::size_t above = owners[*stage.parent];
    const Stage::Kind kind = stages[above].kind;
    if (kind == Stage::Kind::model ||
        ((kind == Stage::Kind::tool || !wraps[above]) && is_transport(stage.name)))
      owners[i] = above;
  }
  return owners;
}

}  // namespace tokenpace::results
