#include "llm/dialect/parts.h"

#include <algorithm>

#include "llm/dialect/model_quirks.h"
#include "llm/dialect/vertex.h"

namespace tokenpace::llm {
namespace {

void write_merged(JsonWriter& json, Json ours, Json theirs) {
  json.begin_object();
  ours.for_each_member([&](std::string_view name, Json value) {
    if (!theirs.has(name)) {
      json.key(name).raw(value.dump());
    } else if (value.is_object() && theirs[name].is_object()) {
      write_merged(json.key(name), value, theirs[name]);
    } else if (theirs[name]) {
      json.key(name).raw(theirs[name].dump());
    }
  });
  theirs.for_each_member([&](std::string_view name, Json value) {
    if (!ours.has(name)) json.key(name).raw(value.dump());
  });
  json.end_object();
}

}  // namespace

Body::Body(const Target& target, const Chat& chat) : target_(target), chat_(chat) {
  std::size_t size = 512;
  for (const Message& message : chat.messages) size += message.text.size() + 64;
  text_.reserve(size);
  json.begin_object();
  if (target.model && dialect_of(target.api).call_path == nullptr && !vertex::serves_claude(target))
    json.text("model", *target.model);
  if (vertex::serves_claude(target)) json.text("anthropic_version", vertex::claude_version);
}

void Body::setting(std::string_view name, std::string_view as) {
  const auto found = std::ranges::find(chat_.settings, name, &BodyField::name);
  if (found == chat_.settings.end()) return;
  const Quirks& quirks = target_.quirks;
  const bool yields = name == "top_p" && quirks.one_of_temperature_and_top_p &&
                      std::ranges::count(chat_.settings, "temperature", &BodyField::name) > 0;
  if (!yields && takes_sampling(quirks, name, target_.reasoning.value_or("none") != "none"))
    json.key(as).raw(found->json);
}

void Body::stop_list(std::string_view as) {
  const auto found = std::ranges::find(chat_.settings, "stop", &BodyField::name);
  if (found == chat_.settings.end()) return;
  json.key(as).raw(found->json.starts_with('"') ? "[" + found->json + "]" : found->json);
}

void Body::openai_tools() {
  if (chat_.tools.empty()) return;
  json.key("tools").begin_array();
  for (const Tool& tool : chat_.tools) {
    json.begin_object().text("type", "function").key("function").begin_object();
    json.text("name", tool.name).text("description", tool.description);
    json.key("parameters").raw(tool.schema).end_object().end_object();
  }
  json.end_array();
}

void Body::openai_limits(std::string_view cap_name) {
  const Quirks& quirks = target_.quirks;
  json.field("stream", chat_.stream).field(cap_name, chat_.output_cap);
  if (chat_.stream && quirks.include_usage) {
    json.key("stream_options").raw(R"({"include_usage":true})");
  }
  if (chat_.fill_cap && quirks.ignore_eos) json.field("ignore_eos", true);
}

std::string Body::finish() {
  json.end_object();
  if (target_.extra_body.empty()) return std::move(text_);
  std::string extra;
  JsonWriter theirs(extra);
  theirs.begin_object();
  for (const BodyField& field : target_.extra_body) theirs.key(field.name).raw(field.json);
  theirs.end_object();

  thread_local JsonParser our_parser;
  thread_local JsonParser their_parser;
  std::string merged;
  JsonWriter out(merged);
  write_merged(out, our_parser.parse(text_), their_parser.parse(extra));
  return merged;
}

std::string prompt_body(const Target& target, std::string_view request) {
  const RequestFields& fields = dialect_of(target.api).fields;
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (target.model) json.text("model", *target.model);
  for (const auto& [name, value] : scan_object(request).members) {
    if (name.is(fields.system) || name.is(fields.turns) || name.is("tools"))
      json.key(name.text()).raw(value.raw());
  }
  json.end_object();
  return out;
}

CountRequest count_by_path(const Target& target, std::string_view request) {
  return {path_under_base(target, dialect_of(target.api).counting), prompt_body(target, request),
          "input_tokens"};
}

std::string system_text(const Chat& chat) {
  std::string text;
  for (const Message& message : chat.messages) {
    if (message.role == Role::system) text.append(text.empty() ? "" : "\n\n").append(message.text);
  }
  return text;
}

}  // namespace tokenpace::llm
