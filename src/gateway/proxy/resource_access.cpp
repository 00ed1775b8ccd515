#include "gateway/proxy/resource_access.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "gateway/ownership/path_policy.h"
#include "gateway/proxy/request_context.h"
#include "net/form.h"

namespace tokenpace::gateway {
namespace {

std::uint64_t resource_owner(const Key* key) {
  return key != nullptr ? key->tenant() : Resource::no_owner;
}

// A second entry marks a file that holds a batch's results.
std::uint64_t results_mark(std::string_view file) { return hash_of(file, 1); }

bool is_shared_with(const Key& key, std::string_view id) {
  return std::ranges::count(key.settings.shared_ids, id) > 0;
}

// The error is the same whether the id is another key's or does not exist.
Problem no_such_id(std::string_view field) {
  const bool continues = field == ".previous_response_id";
  const std::string place = printable(field.substr(field.starts_with('.') ? 1 : 0), 80);
  return {404, continues ? "previous_response_not_found" : "not_found",
          fmt::format("Your key has nothing with the id that is given in {}. A key can use what it "
                      "made through this gateway, and the ids in its shared_ids setting.",
                      place)};
}

}  // namespace

ResourceCheck::ResourceCheck(const ResourceTable& table, const Key* key)
    : table_(table), key_(key), owner_(resource_owner(key)) {}

void ResourceCheck::check(std::string_view id, IdUse use, std::string_view field, bool changes) {
  using Kind = Ownership::Kind;
  if (problem || (use == IdUse::mention && key_ == nullptr)) return;
  const std::uint64_t hash = hash_of(id);
  const Ownership found = table_.find(hash, owner_);
  bool allowed = found.kind != Kind::foreign;
  if (use == IdUse::reference) {
    refers = true;
    if (found.kind == Kind::unknown && (key_ == nullptr || !is_shared_with(*key_, id)))
      unknown_id = hash;
    if (found.kind != Kind::unknown && std::ranges::count(targets, found.target) == 0)
      targets.push_back(found.target);
    const bool nobodys = found.kind == Kind::unknown || found.kind == Kind::unowned;
    allowed = found.kind == Kind::own || (nobodys && key_ != nullptr && key_->settings.admin);
  }
  if (key_ == nullptr) return;
  all_ids.push_back(hash);
  if (!allowed && (changes || !is_shared_with(*key_, id))) problem = no_such_id(field);
}

void ResourceCheck::check_json(std::string_view body) {
  find_ids_in_request(
      body, [&](std::string_view id, IdUse use, std::string_view field) { check(id, use, field); });
}

void ResourceCheck::check_head(const net::HttpHead& head, const Endpoint& endpoint) {
  const RequestTarget address = address_of(head);
  if (!endpoint.standard) {
    const PathPolicy policy = policy_of(head.method, address.rest);
    if (policy.kind == PathPolicy::Kind::by_id) {
      check(policy.id, IdUse::reference, "the path", head.method != "GET" && head.method != "HEAD");
      owns_subject = table_.find(hash_of(policy.id), owner_).kind == Ownership::Kind::own;
    }
    for (const std::string_view part : split(address.rest, '/')) {
      if (looks_like_id(part)) check(part, IdUse::mention, "the path");
    }
  }
  if (key_ == nullptr) return;
  if (!address.query.empty()) {
    for (const std::string_view parameter : split(address.query, '&')) {
      const std::string value = percent_decoded(parameter.substr(parameter.find('=') + 1));
      if (looks_like_id(value)) check(value, IdUse::mention, "the query");
    }
  }
  for (const auto& [name, value] : head.headers) {
    if (looks_like_id(value) && !is_credential_header(name))
      check(value, IdUse::mention, "a header");
  }
}

void ResourceCheck::check_form(std::string_view content_type, std::string_view body) {
  const auto form = net::parse_form(content_type, body);
  if (!form) {
    problem = Problem{400, "invalid_form", "The body is not a well-formed multipart form."};
    return;
  }
  for (const auto& [name, part] : *form) {
    std::vector<std::string_view> contents = part.earlier;
    contents.push_back(part.content);
    for (const std::string_view content : contents) {
      if (name == "file_id") check(content, IdUse::reference, "file_id");
      if (looks_like_id(content)) check(content, IdUse::mention, "the form");
    }
  }
  // Scans the whole body, since a target may treat a different part as the file.
  find_ids_in_file(body, [&](std::string_view id, IdUse use, std::string_view /*field*/) {
    check(id, use, "a line of the file");
  });
  // In any other encoding, the ids in a batch would pass unseen.
  const bool is_batch = form->contains("purpose") && trim(form->at("purpose").content) == "batch";
  if (is_batch && !problem && body.find('\0') != std::string_view::npos)
    problem = Problem{400, "invalid_file", "A batch's file must be JSON Lines in UTF-8."};
}

void ResourceCheck::check_request(const net::ReceivedRequest& request, const Endpoint& endpoint) {
  check_head(request.head, endpoint);
  if (endpoint.standard || !is_form(request.head)) {
    check_json(request.body);
  } else if (key_ != nullptr) {
    check_form(find_header(request.head.headers, "content-type"), request.body);
  }
}

bool holds_batch_results(const ResourceTable& table, const Key* key, std::string_view file) {
  return table.find(results_mark(file), resource_owner(key)).kind == Ownership::Kind::own;
}

bool may_list(const ResourceTable& table, const Key& key, std::string_view id) {
  using Kind = Ownership::Kind;
  const Kind kind = table.find(hash_of(id), resource_owner(&key)).kind;
  return kind == Kind::own || is_shared_with(key, id) ||
         (key.settings.admin && (kind == Kind::unknown || kind == Kind::unowned));
}

ResourceTracker::ResourceTracker(const Key* key, Subject subject, std::vector<std::uint64_t> named)
    : owner_(resource_owner(key)), subject_(subject), named_(std::move(named)) {}

std::vector<Resource> ResourceTracker::read(std::string_view bytes, const Upstream& from) {
  std::vector<Resource> made;
  for (const CreatedId& found : reader_.read(bytes)) {
    const std::uint64_t id = hash_of(found.id);
    if ((found.is_subject && subject_ == Subject::none) || seen_.size() == most_ids ||
        !seen_.insert(id).second || std::ranges::count(named_, id) > 0)
      continue;
    made.push_back({id, owner_, hash_of(from.target.name), wall_now().time_since_epoch() / 1us,
                    found.is_subject ? subject_ == Subject::lasting : found.lasting});
    if (!found.holds_results) continue;
    Resource mark = made.back();
    mark.id = results_mark(found.id);
    made.push_back(mark);
  }
  return made;
}

routing::Mask holder_among(const ConfigSnapshot& snapshot, const Route& route,
                           routing::Mask candidates, std::span<const std::uint64_t> targets) {
  routing::Mask exact = 0;
  for (const auto& holder : snapshot.upstreams) {
    if (std::ranges::count(targets, hash_of(holder->target.name)) == 0) continue;
    for (std::size_t i = 0; i < route.upstreams.size(); ++i) {
      const Upstream& each = *route.upstreams[i];
      if (&each == holder.get()) exact |= routing::bit(i);
      if (each.target.url.host_and_port() != holder->target.url.host_and_port())
        candidates &= ~routing::bit(i);
    }
  }
  if ((exact & candidates) != 0) candidates &= exact;
  return candidates == 0 ? 0 : routing::bit(std::countr_zero(candidates));
}

}  // namespace tokenpace::gateway
