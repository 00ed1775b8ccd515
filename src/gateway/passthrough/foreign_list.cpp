#include "gateway/passthrough/foreign_list.h"

namespace tokenpace::gateway {

bool ask_for_targets_own_list(RequestContext& context, const Upstream& upstream) {
  const llm::Dialect& dialect = context.dialect;
  if (context.request.head.method != "GET" || dialect.client.model_list == nullptr ||
      under_base(dialect, context.address) != dialect.listing)
    return false;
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
