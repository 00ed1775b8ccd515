#include "core/run.h"

namespace tokenpace {

std::string to_json(const Conditions& conditions) {
  std::string out;
  JsonWriter(out).begin_object().fields(conditions).end_object();
  return out;
}

std::string to_json(const std::vector<Warning>& warnings) {
  std::string out;
  JsonWriter json(out);
  json.begin_array();
  for (const Warning& warning : warnings) json.begin_object().fields(warning).end_object();
  json.end_array();
  return out;
}

std::string to_json(const Probes& probes) {
  std::string out;
  JsonWriter(out).begin_object().fields(probes).end_object();
  return out;
}

std::string to_json(const Tags& tags) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  for (const auto& [key, value] : tags) json.text(key, value);
  json.end_object();
  return out;
}

}  // namespace tokenpace
