#include "gateway/proxy/parameters.h"

#include <boost/algorithm/hex.hpp>

#include "net/sha256.h"

namespace tokenpace::gateway {
namespace {

// A provider has no field with which to keep one account's users apart.
bool shares_a_cache(const RequestContext& context, const Target& target) {
  return context.key != nullptr && context.snapshot().keys.size() > 1 && context.generates() &&
         !target.provider;
}

}  // namespace

Quirks quirks_for(const RequestContext& context, const Upstream& upstream,
                  const UpstreamOptions& options, Api api) {
  const Target& target = upstream.target;
  if (options.quirks) return *options.quirks;
  const bool writes_any = options.translated || target.reasoning || options.lower_effort ||
                          options.output_cap || context.needs_usage() ||
                          shares_a_cache(context, target);
  if (!writes_any) return target.quirks;
  const std::string_view model = model_for(context, upstream);
  if (const auto learnt =
          upstream.learnt_parameters.find(context.route_request.tenant, model, context.request.at))
    return *learnt;
  Quirks quirks = llm::with_models_quirks(target.quirks, api, model);
  // A reseller may have no Responses API, or may make that change itself.
  if (!target.provider || !is_one_of(*target.provider, {"openai", "azure", "bedrock"}))
    quirks.tools_need_responses = false;
  return quirks;
}

void write_reasoning(const RequestContext& context, const Target& target,
                     const UpstreamOptions& options, llm::BodyEdits& edits, Outbound& out) {
  const llm::ClientSide& client = context.dialect.client;
  if (target.reasoning) append_to_list(out.applied, "reasoning");
  if (!target.reasoning && !options.lower_effort) return;
  const std::string effort = options.lower_effort ? "low" : *target.reasoning;
  if (!target.reasoning && client.lower_effort != nullptr &&
      (options.translated || llm::nearest_effort(out.quirks, effort) == effort)) {
    // This keeps to the form that the client chose.
    client.lower_effort(edits);
    out.written.effort = effort;
  } else if (!options.translated) {
    llm::write_effort(context.dialect, out.quirks, edits, effort, out.written);
  } else if (client.set_effort != nullptr) {
    client.set_effort(edits, effort);
  }
}

bool needs_cache_salt(const RequestContext& context, const Target& target, const Outbound& out) {
  const llm::Dialect& dialect = llm::dialect_of(out.api);
  return shares_a_cache(context, target) && out.quirks.cache_salt &&
         dialect.family == Api::openai_chat && dialect.engine.empty();
}

void write_cache_salt(const RequestContext& context, const Target& target, llm::BodyEdits& edits,
                      Outbound& out) {
  if (!needs_cache_salt(context, target, out)) return;
  // Its own salt goes into the hash, so that no tenant can give another's.
  const std::string salt =
      net::sha256(context.key->secret + "\ncache_salt\n" + context.body["cache_salt"].text());
  edits.replace("cache_salt", '"' + boost::algorithm::hex_lower(salt) + '"');
  out.written.cache_salt = true;
  append_to_list(out.applied, "cache_salt");
}

void name_changed_parameters(const RequestContext& context, const Target& target, Outbound& out) {
  append_to_list(out.applied, out.written.changes);
  if (!out.quirks.cache_salt) append_to_list(out.applied, "drop_cache_salt");
  if (out.api != Api::openai_chat) return;
  if (out.written.cap && out.quirks.modern_cap != target.quirks.modern_cap)
    append_to_list(out.applied, llm::cap_field(llm::dialect_of(out.api), out.quirks));
  if (context.stream && out.quirks.include_usage != target.quirks.include_usage)
    append_to_list(out.applied, "drop_stream_options");
}

bool needs_responses_api(const RequestContext& context, const Outbound& out) {
  return out.quirks.tools_need_responses && context.generates() && out.api == Api::openai_chat &&
         !out.written.effort.empty() && out.written.effort != "none" &&
         !context.body["tools"].items().empty() &&
         llm::dialect_of(Api::openai_responses).upstream.write_request != nullptr &&
         context.api != Api::openai_responses;
}

}  // namespace tokenpace::gateway
