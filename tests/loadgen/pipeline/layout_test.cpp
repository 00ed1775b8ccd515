#include "loadgen/pipeline/layout.h"

#include <map>

#include "support/expect.h"

namespace tokenpace::pipeline {
namespace {

Layout layout_of(const std::vector<std::vector<std::string>>& steps) {
  const std::map<std::string, StageLayout> known{
      {"stt", {.operation = Operation::transcription}},
      {"embed", {.operation = Operation::embeddings}},
      {"vectors", {.operation = Operation::service, .takes_embedding = true, .gives_output = true}},
      {"search", {.operation = Operation::service, .gives_output = true}},
      {"log", {.operation = Operation::service}},
      {"rerank", {.operation = Operation::rerank}},
      {"llm", {}},
      {"other", {}},
      {"live", {.operation = Operation::realtime}},
      {"tts", {.operation = Operation::speech}}};
  Layout layout;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const std::string& name : steps[step]) {
      StageLayout& stage = layout.stages.emplace_back(known.at(name));
      stage.name = name;
      stage.step = step;
    }
  }
  return layout;
}

// From the form that Layout::text() gives.
std::string fault_of(std::string_view text) {
  std::vector<std::vector<std::string>> steps;
  for (const std::string_view step : split(text, '>')) {
    const auto names = split(step, '+');
    steps.emplace_back(names.begin(), names.end());
  }
  const Layout layout = layout_of(steps);
  EXPECT_EQ(layout.text(), text);
  return error_from([&] { check_layout(layout); });
}

TEST(PipelineLayout, AcceptsStagesThatCanFeedEachOther) {
  for (const char* text :
       {"stt > search + log > llm > tts", "embed > vectors > rerank > llm", "stt > search > tts",
        "other > embed > vectors > llm > log", "llm > log > tts", "search > rerank", "embed"})
    EXPECT_EQ(fault_of(text), "") << text;
}

TEST(PipelineLayout, NamesAStageThatLacksItsInput) {
  EXPECT_THAT(fault_of("llm > stt"), HasSubstr("stt takes the user's speech"));
  EXPECT_THAT(fault_of("stt + search > llm"), HasSubstr("Put it first, by itself"));
  EXPECT_THAT(fault_of("embed + vectors > llm"), HasSubstr("embed gives an embedding"));
  EXPECT_THAT(fault_of("vectors > llm"), HasSubstr("the body of vectors needs an embedding"));
  EXPECT_THAT(fault_of("log > rerank > llm"), HasSubstr("rerank has no passages to work on"));
  EXPECT_THAT(fault_of("search > llm > rerank"), HasSubstr("rerank has no passages to work on"));
  EXPECT_THAT(fault_of("tts"), HasSubstr("tts has no answer to speak"));
  EXPECT_THAT(fault_of("stt > tts"), HasSubstr("tts has no answer to speak"));
}

TEST(PipelineLayout, NamesAStageWhoseOutputWouldBeLost) {
  EXPECT_THAT(fault_of("llm > tts > log"), HasSubstr("tts gives sound"));
  EXPECT_THAT(fault_of("embed > llm"), HasSubstr("embed gives an embedding"));
  EXPECT_THAT(fault_of("llm + other > tts"), HasSubstr("llm and other give the same kind"));
  EXPECT_THAT(fault_of("live > llm"), HasSubstr("live is a realtime target"));
}

}  // namespace
}  // namespace tokenpace::pipeline
