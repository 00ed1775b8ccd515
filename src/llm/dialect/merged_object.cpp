#include "llm/dialect/merged_object.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::llm {
namespace {

std::string_view inside(JsonSpan value) { return value.raw().substr(1, value.raw().size() - 2); }

bool is_blank(JsonSpan value) {
  return !value || value.is("") || (value.is_array() && trim(inside(value)).empty());
}

}  // namespace

JsonSpan MergedObject::operator[](const std::string& name) const {
  const auto found = members_.find(name);
  return found != members_.end() ? JsonSpan(found->second) : JsonSpan();
}

MergedObject& MergedObject::set(const std::string& name, std::string_view json) {
  members_[name] = json;
  return *this;
}

MergedObject& MergedObject::erase(std::initializer_list<const char*> names) {
  for (const char* name : names) members_.erase(name);
  return *this;
}

MergedObject& MergedObject::overlay(JsonSpan object) {
  for (const auto& [name, value] : object.members()) {
    if (value || !members_.contains(name.text())) set(name.text(), value.raw());
  }
  return *this;
}

// True where one of the old and the new value is blank, and the other has been kept.
bool MergedObject::is_settled_by(const std::string& name, JsonSpan value) {
  const JsonSpan old = (*this)[name];
  if (!is_blank(old)) return is_blank(value);
  if (value || old.raw().empty()) set(name, value.raw());
  return true;
}

bool MergedObject::append(const std::string& name, JsonSpan part) {
  if (is_settled_by(name, part)) return true;
  std::string& whole = members_[name];
  if ((!part.is_string() && !part.is_array()) || whole.front() != part.raw().front()) return false;
  whole.pop_back();
  whole.append(part.is_array() ? "," : "").append(part.raw().substr(1));
  return true;
}

bool MergedObject::set_same(const std::string& name, JsonSpan value) {
  return is_settled_by(name, value) || members_[name] == value.raw();
}

bool MergedObject::set_once(const std::string& name, JsonSpan value) {
  return is_settled_by(name, value);
}

std::string MergedObject::json() const {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  for (const auto& [name, value] : members_) json.key(name).raw(value);
  json.end_object();
  return out;
}

}  // namespace tokenpace::llm
