// Tests of reading the user's prompt files.
#include "loadgen/workload/prompt_file.h"

#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

std::vector<UserPrompt> read(const std::string& name, std::string_view bytes,
                             const std::optional<std::string>& column = {}) {
  const Scratch scratch;
  const PromptFile file = survey_prompts(scratch.file(name, bytes), column);
  std::vector<UserPrompt> prompts;
  for (PromptReader reader(file); auto prompt = reader.next();)
    prompts.push_back(std::move(*prompt));
  return prompts;
}

Texts texts(const std::string& name, std::string_view bytes) {
  Texts found;
  for (const UserPrompt& prompt : read(name, bytes))
    found.push_back(prompt.chat.messages.back().text);
  return found;
}

std::string utf16(std::u16string_view text, bool little) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const int shift : {little ? 0 : 8, little ? 8 : 0})
      bytes += static_cast<char>(unit >> shift);
  }
  return bytes;
}

TEST(Prompts, JsonUnderACommentOrAFenceIsNotSentAsText) {
  for (const std::string above : {"# ours\n", "```json\n"}) {
    const std::string bytes = above + R"({"prompt": "Hi"})";
    EXPECT_THAT([&] { read("a.jsonl", bytes); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("a.jsonl:2: this is JSON")));
    EXPECT_EQ(texts("a.txt", bytes).size(), 2);
  }
}

TEST(Prompts, FilesAsPeopleSaveThemGiveTheSamePrompts) {
  const Texts wanted{"Café, \"please\"?", "Two\nlines"};
  const std::string csv = "1,\"Café, \"\"please\"\"?\"\n2,\"Two\nlines\"\n";
  const std::u16string wide = u"id\tprompt\r\n1\tCafé, \"please\"?\r\n2\t\"Two\r\nlines\"\r\n";
  const std::vector<std::pair<std::string, std::string>> files{
      {"a.csv", "id,prompt\n" + csv},
      {"a.md", "```csv\nid,prompt\n" + csv + "```\n"},
      {"a.json", "id,question\n" + csv},
      {"a.txt", "\xEF\xBB\xBF ID , Prompt \n\n,\n" + csv + ",\n"},
      {"a.csv", "Our prompts,\nExported on Monday,\n\nid,text\n" + csv},
      {"a.csv", "sep=;\r\nid;input\r\n1;Café, \"please\"?\r\n2;\"Two\r\nlines\""},
      {"a.csv", "prompt\rCafé, \"please\"?\r\"Two\rlines\"\r"},
      {"a.tsv", "\xFF\xFE" + utf16(wide, true)},
      {"a.txt", "\xFE\xFF" + utf16(wide, false)},
      {"a.csv", R"({" Prompt ": "Café, \"please\"?", "id": 1})"
                "\r\n\r\n"
                R"({"TEXT": "Two\nlines"})"},
      {"a.jsonl",
       "[\n  \"Café, \\\"please\\\"?\",\n  {\"Messages\": [{\"Role\": \"User\", \"Content\": "
       "\"Two\\nlines\"}]}\n]"},
      {"a",
       R"({"custom_id": "1", "body": {"messages": [{"role": "user", "content": "Café, \"please\"?"}]}})"
       "\n"
       R"({"custom_id": "2", "url": "/v1/responses", "body": {"input": "Two\nlines"}})"}};
  for (const auto& [name, bytes] : files) EXPECT_EQ(texts(name, bytes), wanted) << bytes;
}

class Encoding : public testing::Test {
 protected:
  void TearDown() override { set_data_encoding(std::nullopt); }
};

TEST_F(Encoding, TextThatIsNotUtf8IsRefusedByLineUntilItsEncodingIsNamed) {
  for (const auto& [name, bytes, line, text] : std::initializer_list<std::array<std::string, 4>>{
           {"windows-1251", "id,prompt\r\n1,\xC3\xE4\xE5?\r\n", "a:2:", "Где?"},
           {"Latin-1", "prompt\r\rCaf\xE9", "a:3:", "Café"},
           {"Shift_JIS", "{\"prompt\": \"\x95\x5C\\n~\"}", "a:1:", "表\n~"},
           {"cp1258", "\xE0 a", "a:1:", "à a"},
           {"utf-16le", utf16(u"Hi\n", true), "a:1:", "Hi"}}) {
    set_data_encoding(std::nullopt);
    const std::string& content = bytes;
    EXPECT_THAT(error_from([&] { read("a", content); }),
                AllOf(HasSubstr(line + " this line is not UTF-8"), HasSubstr("--encoding")));
    set_data_encoding(name);
    EXPECT_THAT(texts("a", bytes), ElementsAre(text));
  }
}

TEST_F(Encoding, AMarkComesBeforeTheNameAndSettingsStayUtf8) {
  set_data_encoding("windows-1251");
  EXPECT_THAT(texts("a", "\xEF\xBB\xBFГде?"), ElementsAre("Где?"));
  EXPECT_THAT(error_from([] { read("a", "\xEF\xBB\xBF\n\xC3?"); }),
              AllOf(HasSubstr("a:2:"), HasSubstr("byte-order mark")));
  EXPECT_THAT(error_from([] { read("a", "a\nb\x98"); }),
              HasSubstr("a:2: this line is not windows-1251"));
  const Scratch scratch;
  EXPECT_EQ(read_text_file(scratch.file("a.toml", "# Где?"), 100), "# Где?");
  for (const char* name : {"klingon", "", "utf-8//IGNORE"})
    EXPECT_THAT(error_from([&] { set_data_encoding(name); }), HasSubstr("iconv -l"));
}

TEST_F(Encoding, ACharacterMayStraddleABlockAndAFaultIsFoundInAnyBlock) {
  constexpr std::size_t block = std::size_t{256} << 10U;
  for (const std::size_t in_first_block : {1, 2, 3, 4}) {
    const std::string blank_lines(block - in_first_block, '\n');
    EXPECT_THAT(texts("a", blank_lines + "😀"), ElementsAre("😀"));
    EXPECT_THAT(
        error_from([&] { read("a", blank_lines + "😀\n\xF0\x9F"); }),
        HasSubstr("a:" + std::to_string(blank_lines.size() + 2) + ": this line is not UTF-8"));
  }
}

TEST(Prompts, PublicSetsAreReadAsTheyArePublished) {
  for (
      const char* file :
      {R"({"question_id": 1, "turns": ["a"]} {"turns": [{"content": "b"}]})",
       "{\"canary\": \"[\",\n\"examples\": [{\"input\": \"a\", \"target\": \"x\"},\n{\"input\": "
       "\"b\"}], \"z\": [1]}",
       R"({"prompts": ["a", "b"]})",
       R"({"messages": [{"role": "user", "content": "a"}], "context": "x"} {"prompt": "b", "choices": [{"text": "y"}]})",
       "query,response\na,x\nb,y\n",
       "[{\"role\": \"system\", \"content\": \"s\"}, {\"role\": \"user\", \"content\": \"a\"}]\n"
       "[{\"role\": \"user\", \"content\": \"b\"}]\n",
       R"([[{"role": "user", "content": "a"}], [{"role": "user", "content": "b"}]])",
       "id,messages\n1,\"[{\"\"role\"\": \"\"user\"\", \"\"content\"\": \"\"a\"\"}]\"\n"
       "2,\"[{\"\"role\"\": \"\"user\"\", \"\"content\"\": \"\"b\"\"}]\"\n",
       R"({"prompt": "a", "examples": [{"input": "x"}]} {"prompt": "b", "turns": 3})"}) {
    EXPECT_THAT(texts("a", file), ElementsAre("a", "b")) << file;
  }
  const UserPrompt chat =
      read("a", R"({"category": "c", "turns": ["a", "b"], "reference": ["x", "y"]})").at(0);
  EXPECT_EQ(std::tuple(chat.conversation, chat.later_turns), std::tuple(true, Texts{"b"}));
  EXPECT_THAT(error_from([] { read("a", "{\"examples\": [\n{\"input\": \"a\"},\n{\"x\": 1}]}"); }),
              HasSubstr("a:3: there is no prompt"));
}

TEST(Prompts, ChoicesAreSentHoweverTheyAreListed) {
  for (
      const char* file :
      {"question,choices\nq,\"cat,cod,cow\"", "question,options\nq,cat | cod | cow",
       "question,choices\nq,\"['cat', \"\"cod\"\", 'cow']\"",
       "question,choices\nq,['cat' 'cod' 'cow']",
       R"({"question": "q", "options": {"A": "cat", "B": "cod", "C": "cow"}})",
       R"({"question": "q", "choices": {"text": ["cat", "cod", "cow"], "label": ["A", "B", "C"]}})",
       R"({"input": [{"role": "user", "content": "q"}], "choices": ["cat", "cod", "cow"]})"}) {
    EXPECT_THAT(texts("a", file), ElementsAre("q\nA. cat\nB. cod\nC. cow")) << file;
  }
}

TEST(Prompts, ARowsLengthAndSettingsAreUsedInCsvAsInJson) {
  for (const char* file :
       {R"({"prompt": "a", "output_tokens": 7, "temperature": 0.5, "stop": "1"})",
        R"({"prompt": "a", "output_tokens": "7", "temperature": "0.5", "stop": "1"})",
        "prompt;output_tokens;temperature;stop\na;7;0,5;1\n",
        "prompt,output_len,max_completion_tokens,Temperature,stop\na,9,7,0.5,1\n"}) {
    const UserPrompt prompt = read("a", file).at(0);
    EXPECT_EQ(prompt.output_cap, 7) << file;
    EXPECT_THAT(prompt.chat.settings,
                ElementsAre(BodyField{"temperature", "0.5"}, BodyField{"stop", "\"1\""}));
    EXPECT_THAT(prompt.unused, IsEmpty());
  }
}

TEST(Prompts, FieldsThatLookLikePartOfTheRequestAndAreNotSentAreNamed) {
  const Scratch scratch;
  const std::string path = scratch.file(
      "a.csv", "id,prompt,input,image,seed,choices,audio,topic\n1,a,b,c.png,oak,one,,x\n");
  EXPECT_THAT(survey_prompts(path, {}).unused, ElementsAre("choices", "image", "input", "seed"));
  EXPECT_THAT(survey_prompts(path, "input").unused, Contains("prompt"));
}

TEST(Prompts, PlainLinesAreNotMistakenForATableOrJson) {
  for (const Texts& lines :
       {Texts{"[INST] Hi [/INST]", "b"}, Texts{"{name}, hello", "b"}, Texts{"Hi, you", "Bye, you"},
        Texts{"What is this?", "question", "\"Quoted\" start"}}) {
    EXPECT_EQ(texts("a.txt", join(lines, "\n")), lines);
  }
}

TEST(Prompts, RowsMayStraddleTheBlocksThatTheFileIsReadIn) {
  std::string csv = "prompt,id\r\n";
  std::string json = "[";
  Texts wanted;
  for (std::size_t size = 1; csv.size() < 1'200'000; size = (size * 3) + 1) {
    wanted.push_back(std::string(size, 'x') + "\n\"é");
    csv += "\"" + std::string(size, 'x') + "\r\n\"\"é\",1\r\n";
    json += (size > 1 ? R"(,{"text":")" : R"({"text":")") + std::string(size, 'x') + R"(\n\"é"})";
  }
  EXPECT_TRUE(texts("a.csv", csv) == wanted);
  EXPECT_TRUE(texts("a.json", json + "]") == wanted);
}

TEST(Prompts, AFolderHasOnePromptAFile) {
  const Scratch scratch;
  const std::filesystem::path folder =
      std::filesystem::path(scratch.file("a.txt", "One\r\ntwo\r\n")).parent_path();
  std::ignore = scratch.file(".DS_Store", "\0\0"s);
  std::ignore = scratch.file("sub/b.md", "Three");
  const PromptFile file = survey_prompts(folder, {});
  EXPECT_EQ(file.count, 2);
  EXPECT_EQ(PromptReader(file).next().value_or(UserPrompt{}).chat.messages.at(0).text, "One\ntwo");
}

TEST(Prompts, AConversationKeepsTheUsersTurnsHoweverItOpensOrEnds) {
  const auto prompts = read("a.json", R"([{"id": 1, "conversations": []}, {"conversations": [
    {"from": "system", "value": "Be brief"}, {"from": "gpt", "value": "Hello"}, {"from": "human", "value": "a"},
    {"from": "human", "value": "b"}, {"from": "gpt", "value": "x"}, {"from": "human", "value": "c"}]}])");
  ASSERT_EQ(prompts.size(), 1);
  EXPECT_THAT(prompts[0].chat.messages,
              ElementsAre(Message{Role::system, "Be brief"}, Message{Role::user, "a\n\nb"}));
  EXPECT_THAT(prompts[0].later_turns, ElementsAre("c"));
}

TEST(Prompts, ARequestKeepsItsSettingsButNotItsLabels) {
  const UserPrompt prompt =
      read(
          "a",
          R"({"messages": [{"role": "user", "content": "a"}], "expected": "b", "Max Tokens": 7, "temperature": 0})")
          .at(0);
  EXPECT_EQ(prompt.output_cap, 7);
  EXPECT_THAT(prompt.chat.settings, ElementsAre(BodyField{"temperature", "0"}));
  EXPECT_EQ(read("a.csv", "text,Frage\na,b\n", "frage").at(0).chat.messages.at(0).text, "b");
}

TEST(Prompts, AFaultIsNamedWithItsFileAndLine) {
  const std::vector<std::array<std::string, 3>> cases{
      {"a.csv", "id,prompt\n1,\"a\nb\"\n2,c,d\n", "a.csv:4: this row has 3 cells"},
      {"a.csv", "id,prompt\n1,a\n2,\"b\n3,c\n", "a.csv:3: a quoted cell"},
      {"a.csv", "id,prompt\n1,\"a\n2,\"b\"\n", "a.csv:2: a quoted cell"},
      {"a.csv", "id,prompt\n1,\n", "a.csv:2: the prompt is empty"},
      {"a.csv", "question,text\na,b\n", R"(a.csv:2: both "text" and "question")"},
      {"a.csv", "prompt,Prompt\na,b\n", "a.csv:1: two columns"},
      {"a.txt", "id,frage\n1,a\n2,b\n", "a.txt:1: no column is named prompt"},
      {"a.jsonl", "{\"prompt\": \"a\"}\n\n{\"prompt\": \"b}\n",
       "a.jsonl:3: what starts here is not a valid JSON"},
      {"a.jsonl", "{\"prompt\": \"a\"}\n{\"promt\": \"b\"}",
       "a.jsonl:2: there is no prompt here; the fields are promt"},
      {"a.json", "[\"a\",\n\"b\"", "a.json:2: the file ends inside its array"},
      {"a.json", "{\"a\":" + std::string(200, '[') + std::string(200, ']') + "}",
       "limit of 128 levels"},
      {"a.txt", "a\n" + std::string(RowRules{}.max_row_bytes + 300'000, 'x'),
       "a.txt:2: what starts here is over the limit of 16 MiB"},
      {"a.json", "```\n[\n\"a\"]\n```", "a.json:2: this is JSON"},
      {"a.jsonl", R"({"messages": "a"})", "a.jsonl:1: messages is not a list"},
      {"a.txt", "a\nb\0\n"s, "a.txt:2: this line is not UTF-8 text: it has a zero byte"},
      {"a.csv", "PK\x03\x04", "a workbook"},
      {"a.txt", "\n \n", "holds no prompt"}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { read(each[0], each[1]); }), HasSubstr(each[2]));
}

TEST(Prompts, TheShareGptSampleLoads) {
  const auto path = test_data("samples/sharegpt_fastchat_dummy.json");
  if (!exists(path)) GTEST_SKIP() << "no " << path;
  const PromptFile file = survey_prompts(path, {});
  EXPECT_EQ(std::tuple(file.count, file.turns, file.conversations), std::tuple(500, 1'000, true));
}

TEST(Prompts, TheMarkOfAnAppendedFileMayStraddleABlock) {
  const Scratch scratch;
  for (const std::size_t in_first_block : {1, 2, 3}) {
    std::string bytes = R"({"prompt":"a"})";
    bytes.resize((std::size_t{256} << 10U) - in_first_block, '\n');
    bytes += "\xEF\xBB\xBF{\"prompt\":\"b\"}\n";
    EXPECT_EQ(survey_prompts(scratch.file("p.jsonl", bytes), {}).count, 2);
  }
}

}  // namespace
}  // namespace tokenpace::loadgen
