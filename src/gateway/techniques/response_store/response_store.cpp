#include "gateway/techniques/response_store/response_store.h"

#include <fmt/format.h>

#include "config/setting.h"
#include "gateway/proxy/request_memory.h"
#include "gateway/proxy/route_technique.h"
#include "gateway/techniques/response_store/content_store.h"
#include "llm/dialect/openai_responses/openai_responses.h"

namespace tokenpace::gateway::response_store {
namespace {

using llm::openai_responses::gateway_id_infix;

bool is_ours(JsonSpan id) { return contains(id.escaped(), gateway_id_infix); }

// Lists of items are kept without their brackets, so that they can be joined.
void append_items(std::string& items, std::string_view more) {
  if (!trim(more).empty()) items.append(items.empty() ? "" : ",").append(more);
}

std::string items_of(JsonSpan input) {
  if (input.is_string()) return fmt::format(R"({{"role":"user","content":{}}})", input.raw());
  return input.is_array() ? std::string(input.raw().substr(1, input.raw().size() - 2)) : "";
}

// `ending` is a whole response, or a stream's last events.
JsonSpan response_in(std::string_view ending) {
  ending = trim(ending);
  if (ending.starts_with('{')) return JsonSpan(ending);
  return scan_object(
      ending.substr(std::min(ending.find('{', ending.rfind('\n')), ending.size())))["response"];
}

// As the client sent it, before any technique changed it.
struct Input {
  std::string items;
  net::Reservation memory;
};

struct ResponseStore final : RouteTechnique {
  [[nodiscard]] std::string name() const override { return "store_responses"; }

  void attach(Route& /*route*/, ConfigSnapshot& /*snapshot*/, const Route* earlier) override {
    const auto* before = technique_of<ResponseStore>(earlier);
    store = before != nullptr && before->max_mb == max_mb && before->ttl == ttl
                ? before->store
                : std::make_shared<ContentStore>(static_cast<std::size_t>(max_mb) << 20U, ttl);
  }

  void on_request(Worker& /*worker*/, RequestContext& context,
                  ParsedPrompt& /*prompt*/) const override {
    if (context.api != Api::openai_responses || context.body["store"].is_false() ||
        !context.is_live())
      return;
    const JsonSpan given = context.body["input"];
    auto& input = context.state.get<Input>();
    input.memory = context.request.memory.another();
    if (given.raw().size() <= store->largest_text() &&
        input.memory.try_resize(given.raw().size(), net::MemoryBudget::Use::request))
      input.items = items_of(given);
  }

  void on_attempt(Worker& worker, const RequestContext& context, const Upstream& /*upstream*/,
                  Attempt& attempt) const override {
    const Input* input = context.state.find<Input>();
    if (input == nullptr) return;
    attempt.options.on_translated_end = [this, input, &worker, &context](std::string_view ending) {
      keep(context.owner(), input->items, response_in(ending), worker.now());
    };
  }

  // Without its input a response is not kept, since half a conversation would pass for the whole.
  void keep(const std::string& owner, std::string items, JsonSpan response, Instant at) const {
    for (const JsonSpan item : response["output"].items())
      store->put(owner, item["id"].text(), std::string(item.raw()), at);
    if (items.empty()) return;
    append_items(items, items_of(response["output"]));
    store->put(owner, response["id"].text(), std::move(items), at);
  }

  Duration ttl = 1h;
  std::int64_t max_mb = 128;
  std::shared_ptr<ContentStore> store;
};

// A conversation may change its model, and so its route.
ContentStore::Text find_in_any_route(const RequestContext& context, const std::string& owner,
                                     JsonSpan id) {
  for (const auto& [name, route] : context.snapshot().routes) {
    const auto* technique = technique_of<ResponseStore>(&route);
    if (technique == nullptr) continue;
    if (auto text = technique->store->find(owner, id.text(), context.request.at)) return text;
  }
  return nullptr;
}

Problem not_found(const RequestContext& context, std::string code, std::string_view field) {
  const bool stores = technique_of<ResponseStore>(context.route) != nullptr;
  return {400, std::move(code),
          stores ? fmt::format("The gateway has nothing under the id in {}. It keeps one in memory "
                               "for the ttl of store_responses, while it fits in max_mb.",
                               field)
                 : fmt::format("The target keeps no responses, so {} needs the gateway to keep "
                               "them. Give the route store_responses = {{}}, or send the whole "
                               "conversation with store set to false.",
                               field)};
}

bool is_our_reference(JsonSpan item) {
  const JsonSpan type = item["type"];
  return is_ours(item["id"]) && (type.is("item_reference") || (!type && !item["role"]));
}

}  // namespace

std::shared_ptr<RouteTechnique> read_table(const config::Setting& table) {
  const auto made = std::make_shared<ResponseStore>();
  for (const config::Setting& setting : table.members({"ttl", "max_mb"})) {
    if (setting.name == "ttl") made->ttl = setting.time();
    if (setting.name == "max_mb") made->max_mb = setting.count_between(1, 1'000'000);
  }
  return made;
}

std::optional<Problem> expand_references(RequestContext& context) {
  if (context.api != Api::openai_responses || !contains(context.body.text, gateway_id_infix))
    return std::nullopt;
  const JsonSpan previous = context.body["previous_response_id"];
  const JsonSpan input = context.body["input"];
  const std::vector<JsonSpan> given = input.items();
  if (!is_ours(previous) && std::ranges::none_of(given, is_our_reference)) return std::nullopt;

  const std::string owner = context.owner();
  std::vector<BodyField> changes;
  std::string items;
  if (is_ours(previous)) {
    const ContentStore::Text earlier = find_in_any_route(context, owner, previous);
    if (!earlier) return not_found(context, "previous_response_not_found", "previous_response_id");
    items = *earlier;
    changes.push_back({"previous_response_id", ""});
  }
  if (input.is_string()) append_items(items, items_of(input));
  net::Reservation memory = context.request.memory.another();
  for (const JsonSpan item : given) {
    ContentStore::Text stored;
    if (is_our_reference(item)) {
      stored = find_in_any_route(context, owner, item["id"]);
      if (!stored) return not_found(context, "item_not_found", "an item_reference");
    }
    append_items(items, stored ? *stored : item.raw());
    // A small request could name one large item many times.
    if (!memory.try_resize(3 * items.size(), net::MemoryBudget::Use::request))
      return out_of_memory();
  }
  changes.push_back({"input", "[" + items + "]"});
  context.replace_body(with_members(context.body, changes));
  return std::nullopt;
}

}  // namespace tokenpace::gateway::response_store
