#include "gateway/passthrough/foreign_list.h"

namespace tokenpace::gateway {
namespace {

bool asks_for_a_list(const RequestContext& context) {
  const llm::Dialect& dialect = context.dialect;
  return dialect.client.model_list != nullptr && context.request.head.method == "GET" &&
         under_base(dialect, context.address) == dialect.listing;
}

}  // namespace

bool may_get_foreign_list(const RequestContext& context, const Upstream& upstream) {
  return asks_for_a_list(context) && context.address.versioned &&
         upstream.configured_api != context.api;
}

bool is_foreign_list(std::string_view reply) { return scan_object(reply)["data"].is_array(); }

bool ask_for_targets_own_list(RequestContext& context, const Upstream& upstream) {
  if (!asks_for_a_list(context)) return false;
  const llm::Dialect& own = llm::dialect_of(upstream.target.api);
  context.address = {.path = own.listing, .rest = own.listing, .versioned = true};
  Headers& headers = context.request.head.headers;
  const std::string credential(credential_in(headers));
  std::erase_if(headers, [](const Header& header) { return is_credential_header(header.name); });
  if (!credential.empty())
    headers.push_back(own.key_header.empty() ? Header{"Authorization", "Bearer " + credential}
                                             : Header{std::string(own.key_header), credential});
  return true;
}

std::string converted_list(const llm::Dialect& dialect, std::string_view list, WallTime since) {
  std::vector<std::string> names;
  for (llm::ListedModel& model : llm::decode_models(list)) names.push_back(std::move(model.id));
  return dialect.client.model_list(names, since);
}

}  // namespace tokenpace::gateway
