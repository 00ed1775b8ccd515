#include "llm/translate/errors.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace tokenpace::translate {
namespace {

std::string_view type_of(Api api, int status) {
  const bool anthropic = api == Api::anthropic;
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  if (!anthropic) return status < 500 ? "invalid_request_error" : "server_error";
  if (status == 404) return "not_found_error";
  if (status == 413) return "request_too_large";
  if (status == 503 || status == 529) return "overloaded_error";
  if (status == 504) return "timeout_error";
  return status < 500 ? "invalid_request_error" : "api_error";
}

void write_error(JsonWriter& json, Api api, const Problem& problem) {
  json.key("error").begin_object().text("type", type_of(api, problem.status));
  json.text("message", printable(problem.message)).text("code", problem.code);
  if (api != Api::anthropic) json.key("param").value({});
  json.end_object();
}

}  // namespace

std::string error_body(Api api, const Problem& problem) {
  std::string out;
  JsonWriter json(out);
  json.begin_object();
  if (api == Api::anthropic) json.text("type", "error");
  write_error(json, api, problem);
  json.end_object();
  return out;
}

std::string error_event(Api api, const Problem& problem) {
  if (api == Api::anthropic) return "event: error\ndata: " + error_body(api, problem) + "\n\n";
  if (api != Api::openai_responses) return "data: " + error_body(api, problem) + "\n\n";
  // The API documents the flat fields, and its SDKs raise only on the nested ones.
  std::string out = "event: error\ndata: ";
  JsonWriter json(out);
  json.begin_object()
      .text("type", "error")
      .text("code", problem.code)
      .text("message", printable(problem.message));
  write_error(json, api, problem);
  json.end_object();
  return out + "\n\n";
}

}  // namespace tokenpace::translate
