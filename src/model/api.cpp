#include "model/api.h"

#include "base/value.h"

namespace tokenpace::inline model {

Operation operation_of(std::string_view api) {
  if (api == pipeline_api) return Operation::pipeline;
  if (api == task_api) return Operation::task;
  return operation_of(enum_named<Api>(api).value_or(Api::openai_chat));
}

}  // namespace tokenpace::inline model
