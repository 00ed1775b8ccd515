#include "base/json.h"

#include <simdjson.h>

#include <bit>
#include <new>

namespace tokenpace::inline base {

namespace dom = simdjson::dom;

struct JsonAccess {
  static Json wrap(dom::element element) {
    Json json;
    json.element_ = std::bit_cast<decltype(json.element_)>(element);
    json.present_ = !element.is_null();
    return json;
  }

  template <class T>
  static std::optional<T> as(const Json& json) {
    T result{};
    if (!json.present_) return std::nullopt;
    if (std::bit_cast<dom::element>(json.element_).get(result) != simdjson::SUCCESS) return {};
    return result;
  }

  static std::string dump(const Json& json) {
    return json.present_ ? simdjson::minify(std::bit_cast<dom::element>(json.element_)) : "null";
  }
};

bool Json::is_object() const { return JsonAccess::as<dom::object>(*this).has_value(); }
bool Json::is_array() const { return JsonAccess::as<dom::array>(*this).has_value(); }
bool Json::is_true() const { return JsonAccess::as<bool>(*this).value_or(false); }
bool Json::is_string() const { return JsonAccess::as<std::string_view>(*this).has_value(); }
std::string Json::dump() const { return JsonAccess::dump(*this); }

// A null key stands for a field that some format lacks, and must not match a member named "".
Json Json::operator[](std::string_view key) const {
  if (key.data() == nullptr) return {};
  const auto object = JsonAccess::as<dom::object>(*this);
  dom::element member;
  if (!object || object->at_key(key).get(member) != simdjson::SUCCESS) return {};
  return JsonAccess::wrap(member);
}

bool Json::has(std::string_view key) const {
  const auto object = JsonAccess::as<dom::object>(*this);
  return key.data() != nullptr && object && object->at_key(key).error() == simdjson::SUCCESS;
}

Json Json::first() const {
  const auto array = JsonAccess::as<dom::array>(*this);
  return array && array->size() > 0 ? JsonAccess::wrap(*array->begin()) : Json{};
}

void Json::for_each_item(const std::function<void(Json)>& visit) const {
  if (const auto array = JsonAccess::as<dom::array>(*this)) {
    for (const dom::element item : *array) visit(JsonAccess::wrap(item));
  }
}

void Json::for_each_member(const std::function<void(std::string_view, Json)>& visit) const {
  if (const auto object = JsonAccess::as<dom::object>(*this)) {
    for (const auto member : *object) visit(member.key, JsonAccess::wrap(member.value));
  }
}

std::string_view Json::text() const {
  return JsonAccess::as<std::string_view>(*this).value_or(std::string_view{});
}

std::optional<double> Json::amount() const {
  const auto number = JsonAccess::as<double>(*this);
  return number && *number >= 0 ? number : std::nullopt;
}

std::optional<std::int64_t> Json::count() const {
  constexpr double most = 1e9;
  const auto number = amount();
  if (!number || *number > most) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

Value Json::value() const {
  if (const auto flag = JsonAccess::as<bool>(*this)) return *flag;
  if (const auto whole = JsonAccess::as<std::int64_t>(*this)) return *whole;
  if (const auto real = JsonAccess::as<double>(*this)) return *real;
  if (const auto string = JsonAccess::as<std::string_view>(*this)) return std::string(*string);
  return {};
}

struct JsonParser::State {
  dom::parser parser;
  std::string padded;
  simdjson::error_code error = simdjson::SUCCESS;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {
  if (state_->parser.allocate(4096, max_depth) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonParser::~JsonParser() = default;

Json JsonParser::parse(std::string_view text) {
  std::string& padded = state_->padded;
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  dom::element root;
  state_->error = state_->parser.parse(padded.data(), text.size(), false).get(root);
  return state_->error == simdjson::SUCCESS ? JsonAccess::wrap(root) : Json{};
}

bool JsonParser::too_deep() const { return state_->error == simdjson::DEPTH_ERROR; }

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace tokenpace::inline base
