#include "gateway/ownership/path_policy.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/words.h"

namespace tokenpace::gateway {
namespace {

using PathKind = PathPolicy::Kind;

// Each list of paths or words has a space before and after every entry.
constexpr std::string_view lookups_by_get =
    " /models /v1beta/models /api/tags /api/version /health /version ";

constexpr std::string_view lookups_by_post =
    " /messages/count_tokens /responses/input_tokens /tokenize /detokenize /apply-template"
    " /api/show ";

constexpr std::string_view whole_model_calls =
    " /responses/compact /moderations /score /classify /pooling ";

constexpr std::string_view other_model_calls =
    " /images/generations /images/edits /images/variations /completion /infill /generate"
    " /generate_stream /api/chat /api/generate ";

constexpr std::string_view free_posts = " /files /conversations /moderations ";

constexpr std::string_view gemini_model_calls = " generateContent streamGenerateContent ";

// A path with one of these in it is for admins, even at a target that asks for no key.
constexpr std::string_view admin_words =
    " responses conversations files batches containers uploads vector_stores assistants threads"
    " videos skills agents evals fine_tuning organization cachedcontents interactions"
    " realtime live auth_tokens"
    " slots metrics lora-adapters load_lora_adapter unload_lora_adapter sleep wake_up pause"
    " pause_generation reset_prefix_cache flush_cache abort_request collective_rpc"
    " update_weights_from_disk release_memory_occupation configure_logging start_profile"
    " pull push create copy delete blobs load unload ";

struct Collection {
  std::string_view path;
  bool creates, lists;
};

constexpr std::array<Collection, 7> collections{{{"/responses", false, false},
                                                 {"/conversations", true, false},
                                                 {"/files", true, true},
                                                 {"/batches", true, true},
                                                 {"/messages/batches", true, true},
                                                 {"/chat/completions", false, true},
                                                 {"/containers", true, true}}};

PathKind stateless_kind(bool reads, std::string_view path) {
  const bool names_a_model = path.starts_with("/models/") || path.starts_with("/v1beta/models/");
  if (reads)
    return names_a_model || is_listed(path, lookups_by_get) ? PathKind::lookup : PathKind::unknown;
  const std::string_view verb = names_a_model ? path.substr(path.rfind(':') + 1) : "";
  if (is_listed(path, lookups_by_post) || verb == "countTokens") return PathKind::lookup;
  return is_listed(path, other_model_calls) || is_listed(verb, gemini_model_calls)
             ? PathKind::model_call
             : PathKind::unknown;
}

PathPolicy classify(std::string_view method, std::string_view path) {
  const bool reads = method == "GET" || method == "HEAD";
  if (method == "POST" && is_listed(path, whole_model_calls))
    return {.kind = PathKind::model_call, .useful_only_whole = true};
  if (reads || method == "POST") {
    if (const PathKind kind = stateless_kind(reads, path); kind != PathKind::unknown) return {kind};
  }
  for (const Collection& collection : collections) {
    if (!path.starts_with(collection.path)) continue;
    const std::string_view rest = path.substr(collection.path.size());
    if (rest.starts_with('/')) return {PathKind::by_id, rest.substr(1, rest.find('/', 1) - 1)};
    if (!rest.empty()) continue;
    if (method == "POST" && collection.creates) return {PathKind::create};
    return {method == "GET" && collection.lists ? PathKind::list : PathKind::admin};
  }
  // The upstream may route another spelling of a path above to the same handler.
  std::string words = lower(path);
  for (std::size_t at = 0; (at = words.find("%2f", at)) != std::string::npos;)
    words.replace(at, 3, "/");
  const bool shared = method == "DELETE" || contains(words, "chat/completions") ||
                      std::ranges::any_of(split(words, '/'), [](std::string_view word) {
                        return is_listed(word, admin_words);
                      });
  return {shared ? PathKind::admin : PathKind::unknown};
}

}  // namespace

PathPolicy policy_of(std::string_view method, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  PathPolicy policy = classify(method, path);
  policy.may_be_billed = method == "POST" && policy.kind != PathKind::lookup &&
                         policy.kind != PathKind::by_id && !is_listed(path, free_posts);
  return policy;
}

}  // namespace tokenpace::gateway
