#include "gateway/ownership/resource_ids.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/url.h"

namespace tokenpace::gateway {
namespace {

using Paths = std::initializer_list<std::string_view>;

bool ends_in_any(std::string_view path, Paths endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return path.ends_with(end); });
}

// A prompt's variables have names that the client chooses, and may hold files.
bool is_under_any(std::string_view path, Paths names) {
  return !path.starts_with(".prompt.") && !path.starts_with(".session.prompt.") &&
         !path.starts_with(".response.prompt.") && contains_any(path, names);
}

// An earlier answer that is sent back cites files of a store that may be shared.
bool is_citation(std::string_view path) {
  return is_under_any(path, {".annotations.", ".results.", ".citations."});
}

// The application's own data, such as a tool's arguments, in which "file_id" can mean anything.
bool is_application_data(std::string_view path) {
  return is_under_any(
      path, {".metadata.", ".parameters.", ".input_schema.", ".input_examples.", ".schema.",
             ".content.input.", ".arguments.", ".args.", ".parametersjsonschema.",
             ".parameters_json_schema.", ".responseschema.", ".responsejsonschema.",
             ".functionresponse.response.", ".function_response.response.", ".headers.",
             ".chat_template_kwargs.", ".documents."});
}

// Gemini reads these with the target's credential, and any API's URL may be translated into one.
bool is_stored_at_google(std::string_view uri) {
  constexpr std::size_t longest_opening = 200;
  const std::string opening = lower(percent_decoded(trim(uri).substr(0, longest_opening)));
  return opening.starts_with("gs:") || opening.starts_with("files/") ||
         (opening.starts_with("http") && contains(opening, "generativelanguage.") &&
          contains(opening, "/files/"));
}

// Only a plain web address is known to be nobody's.
bool is_stored_file(std::string_view uri) {
  const std::string plain = lower(percent_decoded(uri));
  return !plain.starts_with("http") || contains(plain, "/files/");
}

bool is_reference(std::string_view path, std::string_view text) {
  if (text.empty()) return false;
  if (is_one_of(path, {".conversation", ".conversation.id", ".prompt.id", ".messages.audio.id",
                       ".cachedcontent", ".cached_content", ".call_id", ".session.prompt.id",
                       ".response.prompt.id", ".setup.sessionresumption.handle",
                       ".setup.session_resumption.handle"}))
    return true;
  const bool refers =
      ends_in_any(path, {".previous_response_id", ".comparison_response_id", ".file_id",
                         ".file_ids", ".input_file_id", ".vector_store_id", ".vector_store_ids",
                         ".container_id", ".container.id", ".cachedcontent", ".cached_content",
                         ".filesearchstorenames", ".file_search_store_names", ".ragcorpus",
                         ".rag_corpus", ".ragcorpora", ".rag_corpora", ".datastore"}) ||
      (path.ends_with(".container") && text != "auto") ||
      // The providers' own skills have plain names.
      (path.ends_with(".skill_id") && text.starts_with("skill_")) ||
      (ends_in_any(path, {".fileuri", ".file_uri"}) && is_stored_file(text)) ||
      (path.ends_with("url") && is_stored_at_google(text));
  return refers && !is_application_data(path);
}

// A client can choose the id of an item that it adds. That must not let it claim a file or a
// response.
bool names_an_item(std::string_view id) {
  return is_one_of(id.substr(0, id.find('_')), {"msg", "rs", "fc", "fco", "ctc", "ctco", "ig"});
}

// An item of a Responses input stands for a stored one unless it carries its own content.
struct InputItem {
  std::vector<std::string> ids;
  bool described = false, is_reference = false, needs_payload = false, has_payload = false;

  void read(std::string_view member, std::string_view text) {
    if (member == ".id") ids.emplace_back(text);
    if (member == ".type" || member == ".role") described = true;
    if (member == ".type") {
      is_reference = is_reference || text == "item_reference";
      needs_payload = needs_payload || text == "reasoning" || text == "image_generation_call";
    }
    if (!text.empty() && is_one_of(member, {".encrypted_content", ".result", ".content.text"}))
      has_payload = true;
  }

  [[nodiscard]] bool refers() const {
    return !described || is_reference || (needs_payload && !has_payload);
  }
};

class RequestIdFinder final : public JsonWalker::Visitor {
 public:
  RequestIdFinder(const IdVisitor& visit, bool in_file) : visit_(visit), in_file_(in_file) {}

  void on_string(std::string_view whole_path, std::string_view text) override {
    const std::string_view path = within_request(whole_path);
    if (is_item(path.substr(0, item_path_size)) && path.size() > item_path_size)
      item_.read(path.substr(item_path_size), text);
    if (path.empty() || (!looks_like_id(text) && !may_refer(path)) || is_citation(path)) return;
    if (is_reference(path, text)) {
      visit_(text, IdUse::reference, path);
    } else if (looks_like_id(text)) {
      visit_(text, IdUse::mention, path);
    }
  }

  void on_object_end(std::string_view whole_path) override {
    const std::string_view path = within_request(whole_path);
    if (!is_item(path)) return;
    const InputItem item = std::exchange(item_, {});
    if (!item.refers()) return;
    for (const std::string& id : item.ids) visit_(id, IdUse::reference, path);
  }

 private:
  static constexpr std::size_t item_path_size = 6;

  static bool is_item(std::string_view path) { return path == ".input" || path == ".items"; }

  // A quick test that rules out most strings.
  static bool may_refer(std::string_view path) {
    return !ends_in_any(path, {".model", ".role", ".type", ".text", ".content", ".description"});
  }

  // The path inside a batch's wrapper, OpenAI's or Anthropic's. Empty if it is outside any request.
  [[nodiscard]] std::string_view within_request(std::string_view path) const {
    const std::string_view wrapper = in_file_ ? ".body." : ".requests.params.";
    if (path.starts_with(wrapper)) return path.substr(wrapper.size() - 1);
    return in_file_ ? std::string_view() : path;
  }

  const IdVisitor& visit_;
  bool in_file_;
  InputItem item_;
};

}  // namespace

bool looks_like_id(std::string_view text) {
  constexpr std::size_t shortest = 3, longest = 2'048, shortest_with_no_prefix = 16;
  if (text.size() < shortest || text.size() > longest) return false;
  bool prefixed = false;
  for (const char c : text) {
    if (c <= ' ' || c > '~') return false;
    prefixed = prefixed || c == '_' || c == '-';
  }
  return prefixed || text.size() >= shortest_with_no_prefix;
}

void find_ids_in_request(std::string_view json, const IdVisitor& visit) {
  RequestIdFinder finder(visit, false);
  JsonWalker().feed(json, finder);
}

void find_ids_in_file(std::string_view content, const IdVisitor& visit) {
  // Each line is parsed separately, so that a broken one hides nothing in the next.
  while (!content.empty()) {
    const std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    if (!trim(line.substr(line.starts_with("\xEF\xBB\xBF") ? 3 : 0)).starts_with('{')) continue;
    RequestIdFinder finder(visit, true);
    JsonWalker().feed(line, finder);
  }
}

std::vector<CreatedId> CreatedIdReader::read(std::string_view bytes) {
  walker_.feed(bytes, *this);
  return std::exchange(found_, {});
}

void CreatedIdReader::on_string(std::string_view path, std::string_view text) {
  if (path == ".name" && text.starts_with("cachedContents/"))
    found_.push_back({.id = std::string(text), .is_subject = true});
  if (path == ".sessionresumptionupdate.newhandle" && !text.empty())
    found_.push_back({.id = std::string(text)});
  if (!path.ends_with("id") || text.empty()) return;
  // A line of a batch's results wraps a whole reply, and the events of a stream wrap its parts.
  const bool in_results =
      path.starts_with(".response.body.") || path.starts_with(".result.message.");
  if (in_results) path.remove_prefix(path.find('.', path.find('.', 1) + 1));
  if (path.starts_with(".response.")) path.remove_prefix(path.find('.', 1));

  if (path == ".id") {
    if (!in_results || text.starts_with("resp_"))
      found_.push_back({.id = std::string(text), .is_subject = !in_results});
  } else if (is_one_of(path,
                       {".output.id", ".item.id", ".output.container_id", ".item.container_id",
                        ".output.environment.container_id", ".item.environment.container_id",
                        ".container.id", ".message.container.id", ".delta.container.id",
                        ".choices.message.audio.id", ".choices.delta.audio.id"}) ||
             (path == ".data.id" && names_an_item(text))) {
    found_.push_back({.id = std::string(text)});
  } else if (is_one_of(path,
                       {".output_file_id", ".error_file_id", ".content.content.content.file_id",
                        ".content_block.content.content.file_id"})) {
    found_.push_back(
        {.id = std::string(text), .lasting = true, .holds_results = path == ".output_file_id"});
  }
}

}  // namespace tokenpace::gateway
