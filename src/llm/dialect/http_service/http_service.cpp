#include "llm/dialect/http_service/http_service.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/placeholders.h"
#include "base/units.h"
#include "llm/dialect/parts.h"

namespace tokenpace::llm::http_service {
namespace {

constexpr std::array<std::string_view, 3> placeholders{"text", "embedding", "documents"};
// A body's placeholders become the bytes 1, 2 and 3, which JSON has no other use for.
constexpr char text_mark = 1, last_mark = 3;

std::string escaped_name(std::string_view name) { return fmt::format("%7B{}%7D", name); }

std::string json_of(std::string_view name, const Chat& chat) {
  if (name == "text") return json_string(last_text(chat));
  if (name == "embedding") return chat.embedding.empty() ? "[]" : chat.embedding;
  std::string list;
  JsonWriter json(list);
  json.begin_array();
  for (const std::string& document : chat.documents) json.string(document);
  json.end_array();
  return list;
}

std::string plain_of(std::string_view name, const Chat& chat) {
  return name == "text" ? std::string(last_text(chat)) : json_of(name, chat);
}

// A placeholder that stands alone, or is the whole of a string, becomes a value. One that is part
// of a string is escaped into it.
std::string filled_json(std::string_view body, const Chat& chat) {
  const std::string marked = fill_placeholders(body, [](const std::string& name) {
    const auto place = std::ranges::find(placeholders, name) - placeholders.begin();
    return std::string(1, static_cast<char>(text_mark + place));
  });
  const auto name_at = [&](std::size_t at) {
    const char c = at < marked.size() ? marked[at] : '\0';
    return c >= text_mark && c <= last_mark
               ? placeholders.at(static_cast<std::size_t>(c - text_mark))
               : std::string_view();
  };
  std::string out;
  bool in_string = false;
  for (std::size_t at = 0; at < marked.size(); ++at) {
    const char c = marked[at];
    if (const std::string_view name = name_at(at); !name.empty()) {
      out += in_string ? std::string(JsonSpan(json_string(plain_of(name, chat))).escaped())
                       : json_of(name, chat);
    } else if (c == '"' && !in_string && !name_at(at + 1).empty() && marked[at + 2] == '"') {
      out += json_of(name_at(at + 1), chat);
      at += 2;
    } else {
      out += c;
      if (c == '\\' && at + 1 < marked.size()) out += marked[++at];
      if (c == '"') in_string = !in_string;
    }
  }
  return out;
}

bool sends_form(const Target& target) {
  return contains(lower(find_header(target.headers, "content-type")), "x-www-form-urlencoded");
}

std::string service_body(const Target& target, const Chat& chat) {
  if (!target.service) return {};
  if (!sends_form(target)) return filled_json(target.service->body, chat);
  return fill_placeholders(target.service->body, [&](const std::string& name) {
    return percent_encoded(plain_of(name, chat));
  });
}

std::set<std::string> names_in_body(const Target& target) {
  std::set<std::string> names;
  if (target.service) add_placeholders(target.service->body, names);
  return names;
}

// RFC 6901, with * for each item of an array. False where something on the way is missing.
bool follow(Json value, std::string_view pointer, std::vector<Json>& found) {
  if (!value) return false;
  if (pointer.empty()) {
    found.push_back(value);
    return true;
  }
  const std::size_t end = std::min(pointer.find('/', 1), pointer.size());
  const std::string step =
      replaced(replaced(std::string(pointer.substr(1, end - 1)), "~1", "/"), "~0", "~");
  const std::string_view rest = pointer.substr(end);
  if (!value.is_array()) return follow(value[step], rest, found);
  const auto wanted = parse_as<std::size_t>(step);
  bool whole = step == "*";
  std::size_t place = 0;
  value.for_each_item([&](Json item) {
    if (step == "*") whole = follow(item, rest, found) && whole;
    if (place++ == wanted) whole = follow(item, rest, found);
  });
  return whole;
}

std::string as_text(Json value) {
  return value.is_string() ? std::string(value.text()) : value.dump();
}

ReplyProblem read_output(std::string_view body, const Asked& asked, ReplyFacts& /*facts*/,
                         ReplyContent& content) {
  const Target* target = asked.target;
  const std::string pointer = target != nullptr && target->service ? target->service->output : "";
  if (pointer.empty() && !asked.keep) return std::nullopt;
  thread_local JsonParser parser;
  const Json reply = parser.parse(body);
  std::vector<Json> found;
  if (!follow(reply, pointer, found)) {
    if (!pointer.empty())
      return fmt::format("the reply {} {}", reply ? "has nothing at" : "is not JSON, so it has no",
                         pointer);
    content.text = is_utf8(body) ? std::string(body) : printable(body);
    return std::nullopt;
  }
  if (!asked.keep) return std::nullopt;
  const bool is_list = contains(pointer + "/", "/*/");
  if (!is_list && !found[0].is_array()) {
    content.text = as_text(found[0]);
    return std::nullopt;
  }
  const auto add = [&](Json item) { content.documents.push_back(as_text(item)); };
  if (is_list) {
    std::ranges::for_each(found, add);
  } else {
    found[0].for_each_item(add);
  }
  content.text = join(content.documents, "\n\n");
  return std::nullopt;
}

}  // namespace

std::string with_escaped_placeholders(std::string url) {
  const std::size_t scheme = url.find("://");
  const std::size_t path = url.find_first_of("/?", scheme == std::string::npos ? 0 : scheme + 3);
  if (path == std::string::npos) return url;
  std::string rest = url.substr(path);
  for (const std::string_view name : placeholders)
    rest = replaced(std::move(rest), fmt::format("{{{}}}", name), escaped_name(name));
  return url.substr(0, path) + rest;
}

std::string path_for(const Target& target, const Chat& chat) {
  const Url& url = target.url;
  std::string path =
      (url.path.empty() ? "/" : url.path) + (url.query.empty() ? "" : "?") + url.query;
  // Back to braces first, so that nothing in a value is taken for a placeholder.
  for (const std::string_view name : placeholders)
    path = replaced(std::move(path), escaped_name(name), fmt::format("{{{}}}", name));
  return fill_placeholders(
      path, [&](const std::string& name) { return percent_encoded(plain_of(name, chat)); });
}

bool takes(const Target& target, std::string_view name) {
  return names_in_body(target).contains(std::string(name)) ||
         contains(target.url.path + target.url.query, escaped_name(name));
}

void check(const Target& target) {
  if (!target.extra_body.empty()) {
    throw Error(fmt::format("{} is an http service, which takes no extra body.", target.name),
                "Put those members in its body setting.");
  }
  if (!target.service) return;
  const std::string& output = target.service->output;
  if (!output.empty() && !output.starts_with('/')) {
    throw Error(fmt::format("the output of {} is not a JSON pointer.", target.name),
                R"(Write it like "/result/0/text", with * for every item of an array.)");
  }
  const std::set<std::string> names = names_in_body(target);
  for (const std::string& name : names) {
    if (std::ranges::count(placeholders, name) > 0) continue;
    throw Error(
        fmt::format("the body of {} has the unknown placeholder {{{}}}.", target.name, name),
        fmt::format("Use {{text}}, {{embedding}} or {{documents}}. To send those braces as "
                    "they are, write {{{{{}}}}}.",
                    name));
  }
  const std::string body = service_body(target, {});
  if (names.empty() || sends_form(target) || (is_utf8(body) && JsonParser().parse(body))) return;
  throw Error(fmt::format("the body of {} has placeholders, and is not JSON.", target.name),
              R"(Write it like '{"query": {text}}'. For a form, set the header Content-Type to )"
              "application/x-www-form-urlencoded.");
}

constexpr Dialect dialect{.api = Api::http,
                          .endpoint = "",
                          .has_messages = false,
                          .has_tools = false,
                          .has_effort = false,
                          .has_stop = false,
                          .operation = "http",
                          .body = service_body,
                          .read_whole = read_output};

}  // namespace tokenpace::llm::http_service
