#include "gateway/server/model_list.h"

#include <algorithm>

#include "base/json_writer.h"
#include "base/url.h"

namespace tokenpace::gateway {
namespace {

// With the fields of both OpenAI's list and Anthropic's.
void write_model(JsonWriter& json, std::string_view name, const ConfigSnapshot& snapshot,
                 WallTime since) {
  const bool simulated =
      std::ranges::all_of(snapshot.route_for(name)->upstreams,
                          [](const Upstream* each) { return each->conditions.simulated; });
  json.begin_object()
      .text("id", name)
      .text("object", "model")
      .text("type", "model")
      .text("display_name", name);
  json.field("created", std::int64_t{since.time_since_epoch() / 1s})
      .field("created_at", since)
      .text("lifecycle", "active")
      .text("owned_by", simulated ? llm::simulators_owner : "tokenpace")
      .end_object();
}

std::vector<std::string> model_names(const ConfigSnapshot& snapshot, const Key* key) {
  const auto is_open = [&](std::string_view route) {
    return key == nullptr || key->may_use(route);
  };
  std::vector<std::string> names;
  for (const auto& [name, route] : snapshot.routes) {
    if (name != default_route && is_open(name)) names.push_back(name);
  }
  if (snapshot.fallback == nullptr || !is_open(default_route)) return names;
  for (const Upstream* upstream : snapshot.fallback->upstreams) {
    const std::optional<std::string>& model = upstream->target.model;
    if (model && std::ranges::count(names, *model) == 0) names.push_back(*model);
  }
  return names;
}

}  // namespace

std::optional<std::string> models_for(const net::HttpHead& head, const ConfigSnapshot& snapshot,
                                      const Key* key, WallTime since) {
  const llm::Dialect& dialect = llm::dialect_of(api_of(head));
  std::string_view rest = under_base(dialect, address_of(head));
  if (!rest.starts_with(dialect.listing)) return std::nullopt;
  rest.remove_prefix(dialect.listing.size());
  const std::vector<std::string> names = model_names(snapshot, key);
  std::string out;
  JsonWriter json(out);
  if (rest.starts_with('/')) {
    const auto found = std::ranges::find(names, percent_decoded(rest.substr(1)));
    if (found == names.end()) return std::nullopt;
    if (dialect.client.model_entry != nullptr) return dialect.client.model_entry(*found);
    write_model(json, *found, snapshot, since);
    return out;
  }
  if (!rest.empty() || names.empty()) return std::nullopt;
  if (dialect.client.model_list != nullptr) return dialect.client.model_list(names, since);
  json.begin_object().text("object", "list").key("data").begin_array();
  for (const std::string& name : names) write_model(json, name, snapshot, since);
  json.end_array()
      .field("has_more", false)
      .text("first_id", names.front())
      .text("last_id", names.back())
      .end_object();
  return out;
}

}  // namespace tokenpace::gateway
