#include "config/pipeline_settings.h"

#include "config/config_file.h"
#include "config/targets.h"
#include "support/expect.h"

namespace tokenpace::config {
namespace {

Config with_pipeline(const std::string& settings) {
  return parse_config(R"([targets.search]
url = "http://127.0.0.1:1"
[targets.llm]
url = "http://127.0.0.1:2"
[pipelines.answer]
)" + settings,
                      "a.toml");
}

std::string pipeline_error(const std::string& settings) {
  return error_from([&] { with_pipeline(settings); });
}

TEST(PipelineSettings, ReadsStagesInOrderAndSideBySide) {
  const PipelineSettings read = with_pipeline(R"(
stages = ["sim/stt", ["search", "localhost:9/v1"], "llm", "openai/tts-1"]
system = { llm = "Be\nbrief." }
passages = 2
speak = "answer")")
                                    .pipelines.at("answer");
  EXPECT_THAT(read.steps,
              ElementsAre(ElementsAre("sim/stt"), ElementsAre("search", "localhost:9/v1"),
                          ElementsAre("llm"), ElementsAre("openai/tts-1")));
  EXPECT_EQ(read.systems.at("llm"), "Be\nbrief.");
  EXPECT_EQ(read.passages, 2);
  EXPECT_EQ(read.by_sentence, false);
}

TEST(PipelineSettings, AnUnknownStageIsNeverTakenForAHost) {
  EXPECT_THAT(pipeline_error(R"(stages = ["serch", "llm"])"),
              AllOf(HasSubstr("a.toml:5: the stage \"serch\" is not a target"),
                    HasSubstr("Did you mean search?")));
  for (const std::string word : {"x", "my.stt", "localhost", "opnai/tts-1", "a:b"})
    EXPECT_THAT(pipeline_error("stages = [\"" + word + "\"]"), HasSubstr("is not a target"));
}

TEST(PipelineSettings, AMistypedPipelineIsNotTakenForAHost) {
  const Config config = with_pipeline(R"(stages = ["llm"])");
  EXPECT_THAT(error_from([&] { settings_for("anwser", config, {}); }),
              HasSubstr("Did you mean answer?"));
  EXPECT_THAT(error_from([&] { settings_for("answer", config, {}); }),
              HasSubstr("answer is a pipeline"));
}

TEST(PipelineSettings, RefusesWhatIsEmptyNestedOrAmbiguous) {
  EXPECT_THAT(pipeline_error(""), HasSubstr("has no stages"));
  for (const std::string stages : {"[]", "[[]]", R"([[["llm"]]])", "[1]", R"("llm")"})
    EXPECT_THAT(pipeline_error("stages = " + stages), HasSubstr("must be a list of targets"));
  EXPECT_THAT(pipeline_error(R"(stages = ["answer"])"), HasSubstr("do not nest"));
  EXPECT_THAT(pipeline_error(R"(stages = ["llm", "llm"])"), HasSubstr("llm is given twice"));
  EXPECT_THAT(pipeline_error("stages = [\"llm\"]\nsystem = { lm = \"a\" }"),
              HasSubstr("not a stage of answer"));
  EXPECT_THAT(pipeline_error("stages = [\"llm\"]\n[pipelines.search]\nstages = [\"llm\"]"),
              HasSubstr("search is both a target and a pipeline"));
}

TEST(PipelineSettings, HasSixteenStagesAtMost) {
  std::string stages = "stages = [";
  for (int port = 1; port <= 16; ++port) stages += "\"localhost:" + std::to_string(port) + "\", ";
  EXPECT_EQ(pipeline_error(stages + "]"), "");
  EXPECT_THAT(pipeline_error(stages + "\"llm\"]"), HasSubstr("over 16 stages"));
}

}  // namespace
}  // namespace tokenpace::config
