// Tests of evaluation files and graders.
#include "loadgen/workload/eval_file.h"
#include "support/expect.h"

namespace tokenpace::loadgen {
namespace {

std::optional<bool> grade(Grader grader, const std::string& expected, std::string_view answer) {
  return loadgen::grade({.grader = grader, .expected = expected}, {answer});
}

std::vector<EvalCase> cases_in(std::string_view bytes, std::optional<Grader> grader = {}) {
  const Scratch scratch;
  return read_eval_file(scratch.file("e", bytes), {}, grader).cases;
}

using Expectation = std::pair<Grader, std::string>;

std::vector<Expectation> expectations_in(std::string_view bytes) {
  std::vector<Expectation> all;
  for (const EvalCase& each : cases_in(bytes)) all.emplace_back(each.grader, each.expected);
  return all;
}

// Which of a file's cases would this reply get right?
std::vector<std::string> right_for(const std::vector<EvalCase>& cases, const ModelAnswer& reply) {
  std::vector<std::string> right;
  for (const EvalCase& each : cases) {
    if (loadgen::grade(each, reply) == true && std::ranges::count(right, each.expected) == 0)
      right.push_back(each.expected);
  }
  return right;
}

// Each reply is right for the one answer beside it, or for none.
void expect_final_answers(std::string_view file,
                          std::initializer_list<std::pair<const char*, std::string>> replies) {
  const std::vector<EvalCase> cases = cases_in(file);
  for (const auto& [reply, answer] : replies)
    EXPECT_EQ(join(right_for(cases, {reply}), "+"), answer) << reply;
}

TEST(Grading, TheExpectedLetterIsRightEvenPastTheLastChoice) {
  const EvalCase asked{.grader = Grader::choice,
                       .expected = "y",
                       .labels = std::make_shared<std::vector<std::string>>(2, "y")};
  EXPECT_EQ(loadgen::grade(asked, {"y"}), true);
}

TEST(Grading, TakesTheAnswerThatWasGivenAndNotWhatWasSaidAroundIt) {
  EXPECT_EQ(grade(Grader::number, "42", "The answer is 42, since 17 + 25."), true);
  EXPECT_EQ(grade(Grader::number, "72", "Answer: 72 clips in 2 months"), true);
  EXPECT_EQ(grade(Grader::number, "16", "The area is 16 m^2"), true);
  EXPECT_EQ(grade(Grader::number, "12", "The answer is 3 times 4, so 12"), true);
  for (const char* one_of_two : {"5", "10"})
    EXPECT_EQ(grade(Grader::number, one_of_two, "The answer is 5 or 10"), false);
  for (const char* reply :
       {"I think (D) fits best, unlike (A).", "The answer is (A). Wait, no, it should be (D)."}) {
    EXPECT_EQ(grade(Grader::choice, "(D)", reply), true) << reply;
    EXPECT_EQ(grade(Grader::choice, "(A)", reply), false) << reply;
  }
  EXPECT_EQ(grade(Grader::contains, "Canberra", "Sydney is the capital, not Canberra."), false);
  EXPECT_EQ(grade(Grader::contains, "Canberra", "Not Sydney, but Canberra."), true);
  EXPECT_THAT(right_for(cases_in("prompt,expected\na,positive\nb,negative\n"),
                        {"Sentiment: negative (some positive words)"}),
              testing::ElementsAre("negative"));
}

TEST(Grading, TakesAnswersAsModelsWriteThem) {
  struct Row {
    Grader grader;
    const char *expected, *right, *wrong;
  };
  for (const auto& [grader, expected, right, wrong] : std::initializer_list<Row>{
           {Grader::exact, "New York", " **new  york**.\n", "New York City"},
           {Grader::contains, "no", "No, it is not.", "It is not known."},
           {Grader::contains, "4", "It is 4.", "It is 42."},
           {Grader::contains, "Москва", "Это МОСКВА.", "Минск"},
           {Grader::contains, "5", "About 5, I think", "-5, 5.5 or 3.5"},
           {Grader::exact, "don't", "Don’t", "do"},
           {Grader::number, "-0.5", "It is −1/2", "1/2"},
           {Grader::number, "12345678901234567890", "12345678901234567890", "12345678901234567891"},
           {Grader::regex, "^(yes|ja)$", "ja", "no\nyes"},
           {Grader::number, "1234.5", "2 + 2 gives $1,234.50.", "1234.5, or rather 7"},
           {Grader::number, "-3", "It falls to -3", "See pages 2-3"},
           {Grader::choice, "B", "A close call, but I pick B.",
            "B is tempting. The answer is (C)."},
           {Grader::choice, "A", "A) Paris", "A city such as Rome"},
           {Grader::choice, "c", "c", "cat"},
           {Grader::json, R"({"a":{"n":1},"s":"x"})",
            "```json\n{\"s\":\"X\",\"a\":{\"n\":1.0},\"z\":0}\n```", R"({"a":{"n":2},"s":"x"})"},
           {Grader::json, R"({"ok":false})", R"({"ok": false})", "{}"}}) {
    EXPECT_EQ(grade(grader, expected, right), true) << right;
    EXPECT_EQ(grade(grader, expected, wrong), false) << wrong;
    EXPECT_EQ(grade(grader, expected, ""), false) << expected;
  }
}

TEST(Grading, APatternThatWouldNeverEndLeavesItsCaseUngraded) {
  EXPECT_NE(grade(Grader::regex, "(x+x+)+y", std::string(5'000, 'x')), true);
}

TEST(EvalFile, ChoosesEachGraderAndReadsASpreadsheetLikeJson) {
  const auto cases = expectations_in;
  const std::vector<Expectation> expected{{Grader::number, "4"},
                                          {Grader::contains, "Zürich"},
                                          {Grader::regex, "a|b"},
                                          {Grader::choice, "B"}};
  EXPECT_EQ(cases("sep=;\r\nQuestion; Answer "
                  ";Grader\r\nq;4;\r\n\r\nq;Zürich;\r\nq;a|b;Regex\r\nq;B;\r\n"),
            expected);
  EXPECT_EQ(
      cases(
          R"([{"prompt":"q","expected":4},{"prompt":"q","expected":"Zürich"},{"prompt":"q","expected":"a|b","grader":"regex"},
                      {"prompt":"q","choices":["x","y"],"expected":"y"}])"),
      expected);
}

TEST(EvalFile, ReadsTheUsualShapesOfPublicSets) {
  const Scratch scratch;
  const EvalFile lettered =
      read_eval_file(scratch.file("m.csv", "question,A,B,C,D,answer\nq,w,x,y,z,C\n"), {}, {});
  EXPECT_EQ(PromptReader(*lettered.prompts).next().value_or(UserPrompt{}).chat.messages.at(0).text,
            "q\nA. w\nB. x\nC. y\nD. z");
  EXPECT_THAT(expectations_in(R"({"question":"q","answer":"9*2=18.\n#### 18"})"),
              ElementsAre(Expectation{Grader::number, "18"}));
  for (const char* file :
       {R"({"input":[{"role":"user","content":"q"}],"ideal":"Nile"})",
        R"({"id":1,"input":"q","target":["Nile"],"metadata":{}})",
        R"({"canary":"c","examples":[{"input":"q","target":"Nile"}],"more":[1]})",
        R"({"query":"q","response":"Nile"})",
        R"({"query":"q","response":"Amazon","ground_truth":"Nile"})"}) {
    EXPECT_THAT(expectations_in(file), ElementsAre(Expectation{Grader::contains, "Nile"})) << file;
  }
}

TEST(EvalFile, AnyOfAListOfIdealAnswersIsRight) {
  expect_final_answers(R"({"input":"q","ideal":["Nile","an-Nīl"]})",
                       {{"The Nile.", "Nile"}, {"It is an-Nīl", "Nile"}, {"The Amazon", ""}});
}

TEST(Grading, OfLettersThatAReplyWeighsOnlyItsFinalOneCounts) {
  expect_final_answers(
      "input,target\nq,(A)\nq,(B)\nq,(C)\nq,(K)\n",
      {{"(A) would need two doors, and (B) three. So the answer is (C).", "(C)"},
       {"The answer is (A). Wait, no. The answer is (K).", "(K)"},
       {"The answer is B. Option A fails, as does option C.", "(B)"},
       {"**Answer:**\n\n**(b)** the cod", "(B)"},
       {"A) cat: too small\nB) cod: swims\nC) cow: fits\n\nThat leaves C.", "(C)"},
       {"B) cod\n\nA cat cannot swim, and C is too large.", "(B)"},
       {"(A) is wrong, and (C) is correct, unlike (B).", "(C)"},
       {"Let X be the cook and Y the guest. It must be B, since X left before Y.", "(B)"},
       {"Answer: I think it is B", "(B)"},
       {"The answer is b, as C cannot swim.", "(B)"},
       {"I think **(b)**, since f(a) = (a + c).", "(B)"},
       {"It is C, not A.", "(C)"},
       {"So $\\boxed{A}$, though B came close.", "(A)"},
       {R"({"answer": "B", "why": "A fails"})", "(B)"},
       {"The answer is (A) or (B).", ""},
       {"I cannot tell.", ""}});
}

TEST(Grading, OfLabelsThatAReplyWeighsOnlyItsFinalOneCounts) {
  expect_final_answers("prompt,expected\nq,Yes\nq,No\n",
                       {{"If Ann lies, yes; if not, no. She lies. So the answer is Yes.", "Yes"},
                        {"No, although some would say yes.", "No"},
                        {"I would say yes, as there is no other way.", "Yes"},
                        {"The answer is no because he left.", "No"},
                        {"Yes or no? Hard to say.", ""}});
  expect_final_answers("prompt,expected\nq,valid\nq,invalid\n",
                       {{"Each step looks valid, but the whole is not valid.", "invalid"}});
  // A label that the file lacks is still one that the model may choose.
  expect_final_answers("prompt,expected\nq,positive\nq,negative\n",
                       {{"It is positive, despite some negative remarks.", "positive"},
                        {"Despite negative remarks, it is positive overall", "positive"},
                        {"It has positive parts. Label: neutral", ""}});
  expect_final_answers("text,label\nq,spam\nq,not spam\nq,счёт\nq,spam\nq,not spam\nq,счёт\n",
                       {{"This is not spam.", "not spam"},
                        {"Это похоже на spam, но это СЧЁТ.", "счёт"},
                        {"spam\nor so I thought\n\n**not spam**", "not spam"}});
}

TEST(Grading, AReplyThatIsCutShortWhileItWeighsHasGivenNoAnswer) {
  const auto cases = cases_in("prompt,expected\nq,(A)\nq,(B)\n");
  EXPECT_THAT(right_for(cases, {"Take (A), which fits. Then take (B), which", true}), IsEmpty());
  EXPECT_THAT(right_for(cases, {"The answer is (A), since (B) would", true}), ElementsAre("(A)"));
}

TEST(Grading, AnswersThatDoNotComeAgainAreNotLabels) {
  EXPECT_THAT(expectations_in("prompt,expected\nq,Paris\nq,Rome\nq,Oslo\n"),
              testing::Each(testing::Pair(Grader::contains, testing::_)));
  expect_final_answers("prompt,expected\nq,Paris\nq,Rome\nq,] ]\n",
                       {{"Paris comes to mind. So the answer is Rome.", "Rome"},
                        {"Paris. I hope the answer is useful.", "Paris"},
                        {"So the answer is ] ].", "] ]"},
                        {"So the answer is ] ] >.", ""}});
}

TEST(Grading, AChoiceMayBeGivenByItsText) {
  expect_final_answers("question,choices,answer\nq,\"cat,cod,cow\",cod\nq,cat|cod|cow,(c)\n",
                       {{"I think a cod.", "B"}, {"C", "C"}, {"The cat.", ""}});
}

TEST(Grading, ADecimalCommaIsReadInTheFileAndInTheReply) {
  expect_final_answers("prompt;expected\nq;1250,5\nq;2,125\nq;1.300\nq;7\n",
                       {{"It is 1250.5", "1250.5"},
                        {"Es sind 1250,5 Meter.", "1250.5"},
                        {"1.250,50 €", "1250.5"},
                        {"1\u202F250,5", "1250.5"},
                        {"$1,250.50", "1250.5"},
                        {"2,125", "2.125"},
                        {"2.125", "2.125"},
                        {"1.300", "1300"},
                        {"5,6,7", "7"},
                        {"答えは７です", "7"},
                        {"The answer is 7 (3 and 4).", "7"},
                        {"The answer is 3 + 4 = 7", "7"},
                        {"1250", ""}});
  expect_final_answers("prompt,expected\nq,\"1,250\"\nq,1.25\nq,0.5\n",
                       {{"1,250", "1,250"},
                        {"\\boxed{1{,}250}", "1,250"},
                        {"1.250", "1.25"},
                        {"\\frac{1}{2}", "0.5"},
                        {"0,5", "0.5"}});
}

TEST(EvalFile, ANumberThatCouldBeReadTwoWaysIsRefusedByLine) {
  for (const char* file :
       {"prompt;expected\nq;4\nq;1,250\n", "prompt;expected\nq;4\nq;1.250\n",
        "prompt\texpected\nq\t4\nq\t1,250\n", "prompt;expected\nq;4,5\nq;1,250\nq;4.5\n"}) {
    EXPECT_THAT(error_from([&] { cases_in(file); }),
                AllOf(HasSubstr("e:3: "), HasSubstr("Write 1250 for the whole number, or 1.2500")));
  }
}

TEST(Grading, AccentsAndCaseCountAsAReaderSeesThem) {
  for (const Grader grader : {Grader::exact, Grader::contains, Grader::regex}) {
    EXPECT_EQ(grade(grader, "Bogota\u0301", "Bogot\u00E1"), true);
    EXPECT_EQ(grade(grader, "Bogot\u00E1", "Bogota\u0301"), true);
    EXPECT_EQ(grade(grader, "Bogota", "Bogota\u0301"), false);
  }
  EXPECT_EQ(grade(Grader::json, "{\"a\":[\"e\u0301\"]}", "{\"a\":[\"\u00E9\"]}"), true);
  EXPECT_EQ(grade(Grader::exact, "Straße", "STRASSE"), true);
  EXPECT_EQ(grade(Grader::contains, "да", "Никогда"), false);
  EXPECT_EQ(grade(Grader::contains, "sí", "Así es"), false);
  EXPECT_EQ(grade(Grader::contains, "東京", "首都は東京です。"), true);
}

TEST(EvalFile, PromptfoosAssertionsMeanWhatTheyDoThere) {
  for (const auto& [assertion, right, wrong] : std::initializer_list<std::array<std::string, 3>>{
           {"icontains:nile", "The NILE.", "icontains"},
           {"contains: Nile", "The Niles", "the nile"},
           {"Nile", "Nile", "The Nile"},
           {"equals:a: b", "a: b", "a"},
           {"\"contains-any:Nile, Congo\"", "Congo", "Niger"},
           {"\"icontains-all:nile,congo\"", "Congo, Nile", "Congo"},
           {"not-icontains:sorry", "Here", "Sorry!"},
           {"starts-with:Yes", "Yes, it is", "Oh Yes"},
           {"regex:^\\d+$", "42", "42!"},
           {"is-json", "[1]", "Here: [1]"},
           {"contains-json", R"(So {a} is {"a": {}}.)", "{a}"}}) {
    const EvalCase asked = cases_in("question,__expected\nq," + assertion).at(0);
    EXPECT_EQ(loadgen::grade(asked, {right}), true) << assertion;
    EXPECT_EQ(loadgen::grade(asked, {wrong}), false) << assertion;
  }
  EXPECT_THAT(expectations_in("question,expected\nq,icontains:a\nq,grade: A"),
              ElementsAre(Expectation{Grader::promptfoo, "icontains:a"},
                          Expectation{Grader::contains, "grade: A"}));
  const EvalCase several =
      cases_in("question,__expected1,__expected2,__expected3\nq,contains:a,,llm-rubric:Is kind")
          .at(0);
  EXPECT_EQ(Expectation(several.grader, several.expected), Expectation(Grader::judge, "Is kind"));
  EXPECT_EQ(loadgen::grade(several, {"b"}), false);
  EXPECT_EQ(loadgen::grade(several, {"a"}), std::nullopt);
  EXPECT_EQ(cases_in("question,__expected\nq,Nile", Grader::contains).at(0).grader,
            Grader::contains);
}

TEST(EvalFile, PromptfoosOtherAssertionsAreRefusedByName) {
  for (const std::string name : {"javascript", "similar(0.8)", "file", "latency(100)", "is-json"}) {
    EXPECT_THAT(error_from([&] { cases_in("question,__expected\nq,a\nq," + name + ":x"); }),
                HasSubstr("e:3: tokenpace cannot check promptfoo's assertion " + name));
  }
  EXPECT_THAT(error_from([] { cases_in("question,__expected\nq,is-sql"); }), HasSubstr("is-sql"));
}

TEST(EvalFile, AFaultIsNamedWithItsLine) {
  const Scratch scratch;
  for (const auto& row : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"prompt":"q"})", "no expected answer"},
           {R"({"prompt":"q","answer":" "})", "is empty"},
           {R"({"prompt":"q","answer":"(","grader":"regex"})", "not a regular expression"},
           {R"({"prompt":"q","answer":"many","grader":"number"})", "not a number"},
           {R"({"prompt":"q","answer":"x","grader":"exakt"})", "Did you mean exact"},
           {R"({"prompt":"q","answer":1,"choices":["1","2"]})", "from 0 or from 1"}}) {
    const std::string path =
        scratch.file("e.jsonl", std::string("{\"prompt\":\"q\",\"answer\":\"a\"}\n") + row.first);
    EXPECT_THAT(error_from([&] { read_eval_file(path, {}, {}); }),
                AllOf(HasSubstr("e.jsonl:2: "), HasSubstr(row.second)));
  }
}

TEST(Grading, ANumberTooLargeToHoldEqualsOnlyItself) {
  EXPECT_EQ(grade(Grader::number, "42", "1e999"), false);
  EXPECT_EQ(grade(Grader::number, "1e999", "42"), false);
  EXPECT_EQ(grade(Grader::number, "1e999", "It is 1e999."), true);
}

TEST(Grading, EveryKindOfSpaceIsDressing) {
  EXPECT_EQ(fault_in(Grader::contains, "\"\f\""), "is empty");
  EXPECT_EQ(grade(Grader::contains, "\"\vyes\"", "yes"), true);
}

TEST(Grading, OfTwoMembersWithOneNameTheFirstCounts) {
  EXPECT_EQ(grade(Grader::json, R"({"a":1,"a":2})", R"({"a":1,"a":2})"), true);
  EXPECT_EQ(grade(Grader::json, R"({"a":1,"a":2})", R"({"a":2})"), false);
}

TEST(Grading, ExpectedJsonMayHaveCurledQuotesRoundItsStringsOrInThem) {
  EXPECT_EQ(grade(Grader::json, "\u00A0{“a”: 1}", R"({"a":1})"), true);
  EXPECT_EQ(grader_for(R"({"a":"“b” c"})"), Grader::json);
}

}  // namespace
}  // namespace tokenpace::loadgen
