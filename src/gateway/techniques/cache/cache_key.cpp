#include "gateway/techniques/cache/cache_key.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "gateway/prompt/prompt_view.h"
#include "net/sha256.h"

namespace tokenpace::gateway::cache {
namespace {

void append_part(std::string& text, std::string_view part) {
  text.append(std::to_string(part.size())).append(":").append(part);
}

// A stored reply repeats its request's labels.
bool leaves_the_answer_alone(JsonSpan name, const llm::Dialect& dialect) {
  if (name.is("stream") || name.is("stream_options")) return true;
  return !dialect.client.stores_replies &&
         std::ranges::any_of(
             std::array{"user", "metadata", "safety_identifier", "prompt_cache_key"},
             [&](const char* known) { return name.is(known); });
}

// `hole` is a part of the body that does not count.
std::string key_without(const RequestContext& context, std::string_view hole) {
  const Headers& headers = context.request.head.headers;
  std::string text;
  text.reserve(context.body.text.size() + 256);
  append_part(text, context.owner());
  append_part(text, name_of(context.api));
  if (context.dialect.read_path != nullptr) append_part(text, context.address.path);
  append_part(text, context.address.query);
  for (const Header& header : headers) {
    // Without keys, any of a client's credentials may be the one that its target goes by.
    if ((context.key == nullptr && is_credential_header(header.name)) ||
        llm::is_api_header(header.name) ||
        equals_ignoring_case(header.name, "x-tokenpace-budget") ||
        equals_ignoring_case(header.name, "x-tokenpace-cascade"))
      append_part(text, lower(header.name) + ":" + header.value);
  }
  std::vector<JsonMember> members = context.body.members;
  // Members of one name keep their order, which decides the one that a server takes.
  std::ranges::sort(members, {}, [](const JsonMember& member) {
    return std::pair{member.name.raw(), member.name.raw().data()};
  });
  for (const auto& [name, value] : members) {
    if (leaves_the_answer_alone(name, context.dialect)) continue;
    append_part(text, name.raw());
    std::string_view rest = value.raw();
    if (!hole.empty() && hole.data() >= rest.data() && hole.data() < rest.data() + rest.size()) {
      const auto before = static_cast<std::size_t>(hole.data() - rest.data());
      append_part(text, rest.substr(0, before));
      rest.remove_prefix(before + hole.size());
    }
    append_part(text, rest);
  }
  return net::sha256(text);
}

// An unreadable max-age counts as 0, so that nothing stale is served.
Duration max_age_in(std::string_view directives) {
  constexpr std::string_view name = "max-age=";
  const std::size_t at = directives.find(name);
  if (at == std::string_view::npos) return Duration::max();
  directives.remove_prefix(at + name.size());
  const auto seconds = parse_decimal(trim(directives.substr(0, directives.find(','))));
  return from_ms(std::clamp(seconds.value_or(0), 0.0, 1e9) * 1e3);
}

}  // namespace

CacheUse cache_use_of(const RequestContext& context) {
  if (!context.generates() || context.is_stateful() || context.body["store"].is_true() ||
      context.has_hosted_tools())
    return {};
  std::string asked;
  for (const auto& [name, value] : context.request.head.headers) {
    if (equals_ignoring_case(name, "cache-control")) asked += lower(value) + ",";
  }
  if (contains(asked, "no-store")) return {};
  const Duration max_age = max_age_in(asked);
  return {
      .reads = !contains(asked, "no-cache") && max_age > 0s, .writes = true, .max_age = max_age};
}

std::string exact_key_of(const RequestContext& context) { return key_without(context, {}); }

std::optional<Question> question_of(const RequestContext& context) {
  if (!context.dialect.has_messages) return std::nullopt;
  const std::vector<prompt::Block> blocks = llm::blocks_of(context.api, context.body);
  if (blocks.empty() || !blocks.back().is_users_text()) return std::nullopt;
  const prompt::Block& last = blocks.back();
  if (last.value.raw().size() > Question::most_bytes * 6) return std::nullopt;
  std::string text = last.value.text();
  if (trim(text).empty() || text.size() > Question::most_bytes) return std::nullopt;
  return Question{std::move(text), key_without(context, last.value.raw())};
}

}  // namespace tokenpace::gateway::cache
