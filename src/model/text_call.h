#pragma once
// Tells the stages that are calls of a text model from the rest.

#include "model/api.h"
#include "model/stage.h"

namespace tokenpace::inline model {

inline bool is_text_call(const Stage& stage) {
  return stage.kind == Stage::Kind::model &&
         operation_of(stage.api.value_or("")) == Operation::generation;
}

}  // namespace tokenpace::inline model
