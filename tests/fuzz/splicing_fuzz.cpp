// JSON as spans, and all that scans or edits a client's body with them.
#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/json_span.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "gateway/techniques/batch/input.h"
#include "gateway/techniques/compression/compression.h"
#include "gateway/techniques/compression/excerpt.h"
#include "gateway/techniques/compression/tidy.h"
#include "gateway/techniques/prompt_cache/markers.h"
#include "net/form.h"
#include "support/fuzzing.h"

namespace tokenpace::fuzz {
namespace {

constexpr std::string_view as_simdjson = "a span reads as simdjson reads it";

void compare(JsonSpan span, Json parsed) {
  const std::string text = span.text();
  require_same(text, parsed.text(), as_simdjson);
  require(static_cast<bool>(span) == static_cast<bool>(parsed) &&
              span.is_true() == parsed.is_true() && span.count() == parsed.count(),
          as_simdjson, span.raw());
  for (const std::string_view other : {std::string_view(text), span.escaped(), {}}) {
    require(span.is(other) == (span.is_string() && text == other),
            "a string is its text, and no other", span.raw());
  }

  const std::vector<JsonSpan> items = span.items();
  const std::vector<JsonMember> members = span.members();
  std::size_t at = 0;
  parsed.for_each_item([&](Json item) { compare(items.at(at++), item); });
  parsed.for_each_member([&](std::string_view name, Json value) {
    require_same(members.at(at).name.text(), name, as_simdjson);
    compare(members.at(at++).value, value);
  });
  require(at == items.size() + members.size(), as_simdjson, span.raw());
}

void check_scan(std::string_view input) {
  static JsonParser parser;
  const JsonObject object = scan_object(input);
  if (object.problem == JsonObject::Problem::too_deep) return;
  require(static_cast<bool>(object) ==
              (trim(input).starts_with('{') && is_json(input, Strings::unchecked)),
          "the scanner accepts what has the structure of a JSON object, and nothing else");
  for (const JsonMember& member : object.members) {
    if (is_utf8(input)) require(is_utf8(member.value.text()), "no escape breaks UTF-8");
  }
  if (const Json parsed = parser.parse(input); parsed.is_object()) {
    require(is_json(input), "what simdjson accepts is JSON");
    compare(JsonSpan(trim(input)), parsed);
  }
}

std::string other_members(const JsonObject& object, std::span<const BodyField> changes) {
  std::string all;
  for (const auto& [name, value] : object.members) {
    if (std::ranges::count(changes, name.text(), &BodyField::name) == 0)
      all.append(name.raw()).append(value.raw()).append("\n");
  }
  return all;
}

// Two changes, each a line for its name and one for its JSON, and then the object.
void check_splice(std::string_view input) {
  std::array<BodyField, 2> changes;
  for (BodyField& change : changes) {
    change = {std::string(take_line(input)), std::string(trim(take_line(input)))};
    if (!is_utf8(change.name) || (!change.json.empty() && !is_json(change.json))) return;
  }
  const JsonObject before = scan_object(input);
  if (!before || changes[0].name == changes[1].name) return;
  require_same(with_members(before, {}), input, "with no change, every byte stays");

  const std::string text = with_members(before, changes);
  const JsonObject after = scan_object(text);
  if (after.problem == JsonObject::Problem::too_deep) return;
  require(after && (is_json(text) || !is_json(input)), "a spliced body is still JSON", text);
  for (const BodyField& change : changes)
    require_same(after[change.name].raw(), change.json, "a change is made");
  require_same(other_members(after, changes), other_members(before, changes),
               "the other members stay as they were");
}

void check_string(std::string_view input) {
  const std::string shown = printable(input);
  require(is_utf8(shown) && printable(shown) == shown, "printable text is UTF-8, and stays so");
  if (!is_utf8(input)) return;
  const std::string json = json_string(input);
  require(is_json(json), "a written string is JSON", json);
  require_same(JsonSpan(json).text(), input, "a written string reads back");
}

void check_shaped(const JsonObject& before, const std::optional<std::string>& text) {
  if (!text) return;
  require(is_json(*text) || !is_json(before.text), "a shaped body is still JSON", *text);
  if (const JsonObject after = scan_object(*text))
    require_same(after["model"].raw(), before["model"].raw(), "shaping changes only the prompt");
}

void check_prompt(std::string_view input) {
  const JsonObject short_body = scan_object(input);
  if (!short_body) return;
  for (std::size_t api = 0; api < names_of(Api{}).size(); ++api) {
    if (const auto shorter = gateway::compression::compress(
            short_body, {.level = 2, .min_tokens = 1}, static_cast<Api>(api)))
      check_shaped(short_body, shorter->body);
  }

  // Only a long prefix that comes again is marked.
  const std::string text = padded(input, std::string(2'500, 'x'));
  const JsonObject body = scan_object(text);
  if (!body) return;
  gateway::prompt_cache::Markers anthropic;
  gateway::prompt_cache::Markers openai;
  for (const Instant at : {Instant{1s}, Instant{2s}}) {
    check_shaped(body, anthropic.for_anthropic(body, 0, at));
    check_shaped(body, openai.for_openai(body, 0, at));
  }
}

// A question, and then what a tool returned.
void check_tool_result(std::string_view input) {
  static JsonParser parser;
  const std::string_view question = take_line(input);
  const std::string tidy = gateway::compression::tidied(input);
  const std::string excerpt = gateway::compression::excerpt_of(input, question, 0.3);
  require(std::max(tidy.size(), excerpt.size()) <= input.size(), "compression never lengthens");
  require(!is_utf8(input) || (is_utf8(tidy) && is_utf8(excerpt)), "compression keeps UTF-8");
  const Json parsed = parser.parse(input);
  if (!parsed.is_object() && !parsed.is_array()) return;
  const std::string meaning = parsed.dump();
  require_same(parser.parse(tidy).dump(), meaning, "tidied JSON means the same");
  require(is_json(excerpt), "an excerpt of JSON is JSON", excerpt);
}

void check_batch_file(std::string_view input) {
  gateway::batch::InputCheck check("/v1/chat/completions", [](const std::string& model) {
    return model.size() == 1 ? std::optional(gateway::batch::BatchRoute{model}) : std::nullopt;
  });
  std::string joined;
  for (std::int64_t place = 1; const std::string_view line : gateway::batch::lines_of(input)) {
    joined += line;
    if (const std::string_view request = gateway::batch::request_in(line); !request.empty())
      check.read({place++, std::string(request)});
  }
  require_same(joined, input, "a file's lines make it up exactly");
  gateway::batch::Job job;
  check.conclude(job);
  require(
      job.stage == gateway::batch::Stage::failed ? is_json(job.errors.value_or("")) : job.total > 0,
      "a batch has requests, or errors in JSON");
}

// A content type, and then the body.
void check_form(std::string_view input) {
  const std::string_view type = take_line(input);
  const auto form = net::parse_form(type, input);
  if (!form) return;
  for (const auto& [name, part] : *form) {
    require(contains(input, std::string("\r\n\r\n").append(part.content).append("\r\n--")),
            "a part runs from a blank line to a boundary");
    require_same(printable(part.file_name), part.file_name, "a file's name is safe to show");
  }
}

}  // namespace

std::vector<Check> checks() {
  return {{"scan", check_scan},       {"splice", check_splice}, {"string", check_string},
          {"prompt", check_prompt},   {"form", check_form},     {"tool_result", check_tool_result},
          {"batch", check_batch_file}};
}

}  // namespace tokenpace::fuzz
