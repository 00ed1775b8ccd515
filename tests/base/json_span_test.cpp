#include "base/json_span.h"

#include <gtest/gtest.h>

#include "base/json.h"
#include "base/json_writer.h"
#include "base/random.h"
#include "model/annotations.h"

namespace tokenpace {
namespace {

std::string edited(std::string_view text, const std::vector<BodyField>& changes) {
  return with_members(scan_object(text), changes);
}

TEST(Json, AFieldWithNoNameMatchesNoMember) {
  JsonParser parser;
  const Json json = parser.parse(R"({"":1})");
  EXPECT_FALSE(json[std::string_view()] || json.has(std::string_view()));
  EXPECT_TRUE(json[""]);
}

TEST(JsonSpan, AnEditLeavesEveryOtherByteAlone) {
  EXPECT_EQ(edited(R"( { "b" : 1.0, "model":"x" ,"a":[ ] } )", {{"model", "7"}}),
            R"( { "b" : 1.0, "model":7 ,"a":[ ] } )");
  EXPECT_EQ(edited(R"({"a":1 })", {{"b", "2"}}), R"({"a":1,"b":2 })");
  EXPECT_EQ(edited("{}", {{"b", "2"}, {"gone", ""}}), R"({"b":2})");
}

TEST(JsonSpan, RemovesAMemberWhereverItStands) {
  const std::string_view text = R"({"a":1, "b":2, "c":3})";
  EXPECT_EQ(edited(text, {{"a", ""}}), R"({ "b":2, "c":3})");
  EXPECT_EQ(edited(text, {{"b", ""}}), R"({"a":1, "c":3})");
  EXPECT_EQ(edited(text, {{"a", ""}, {"b", ""}, {"c", ""}, {"d", "4"}}), R"({"d":4})");
}

TEST(JsonSpan, ASecondOrEscapedNameCannotSlipPastAnEdit) {
  const std::string_view text = R"({"model":"a","mod\u0065l":"b"})";
  EXPECT_EQ(scan_object(text)["model"].text(), "b");
  EXPECT_EQ(edited(text, {{"model", "0"}}), R"({"model":0,"mod\u0065l":0})");
}

TEST(JsonSpan, UnescapesText) {
  EXPECT_EQ(JsonSpan(R"("a\\\"\n\u00e9\u20ac\ud83d\ude00\ud83d!")").text(), "a\\\"\né€😀\uFFFD!");
}

TEST(JsonSpan, NestsAsDeepAsItsLimitAndNoDeeper) {
  const auto nested = [](int depth) {
    return "{\"a\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_EQ(scan_object(nested(128)).problem, JsonObject::Problem::none);
  EXPECT_EQ(scan_object(nested(129)).problem, JsonObject::Problem::too_deep);
}

TEST(JsonSpan, AgreesWithAFullParserOnDamagedStructure) {
  const std::string whole = R"({"a":[1,-2.5,true,null,{"b":"x y"}],"c":{},"d":"e"})";
  constexpr std::string_view damage = R"({}[]:," 1-.)";
  JsonParser parser;
  Random random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text = whole;
    for (int cuts = 1 + (trial % 2); cuts > 0; --cuts)
      text.replace(random.next() % text.size(), random.next() % 2, random.next() % 2,
                   damage[random.next() % damage.size()]);
    ASSERT_EQ(static_cast<bool>(scan_object(text)), parser.parse(text).is_object()) << text;
  }
}

TEST(Annotations, SpansLieEndToEndBeforeTheRequestUnlessTheySayWhen) {
  const std::vector<AppSpan> expected{{"embed", 12, 85}, {"search", 80, 5}};
  EXPECT_EQ(parse_spans("embed=12ms, search;desc=x;dur=80;ago=5"), expected);
  EXPECT_EQ(parse_spans(spans_text(expected)), expected);
  for (const char* bad : {"embed", "=1", "a;dur=-1", "a;dur=1;ago=x", "a=99999999999"})
    EXPECT_FALSE(parse_spans(bad)) << bad;
}

TEST(Annotations, AnInvalidTraceparentIsIgnored) {
  const std::string ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-";
  EXPECT_TRUE(parse_traceparent("00" + ids + "03")->sampled);
  EXPECT_FALSE(parse_traceparent("01" + ids + "02-more")->sampled);
  for (const std::string& bad : {"ff" + ids + "01", "00" + ids + "01-more",
                                 "00-" + std::string(32, '0') + "-b7ad6b7169203331-01"})
    EXPECT_FALSE(parse_traceparent(bad)) << bad;
}

TEST(JsonSpan, AStringIsItsTextAndNotItsSpelling) {
  EXPECT_TRUE(JsonSpan(R"("a\n")").is("a\n"));
  EXPECT_FALSE(JsonSpan(R"("a\n")").is(R"(a\n)"));
}

TEST(JsonSpan, ABrokenEscapeSwallowsNothing) {
  EXPECT_EQ(JsonSpan(R"("\u1éé")").text(), "u1éé");
  EXPECT_EQ(JsonSpan(R"("\ud800\u-1")").text(), "\uFFFDu-1");
}

TEST(JsonSpan, RefusesTheSpacesAndNumbersThatJsonLacks) {
  EXPECT_TRUE(scan_object("{\t\"a\":\r\n[0,-0.5,0e01,10] }"));
  for (const char* text : {"{\f}", "\v{}", R"({"a":01})", R"({"a":-00.5})"})
    EXPECT_FALSE(scan_object(text)) << text;
}

TEST(Annotations, NoSpanEndsOverADayAgoEvenByAddingUp) {
  EXPECT_EQ(parse_spans("a=1s,b=12h,c=12h").value().front().ago_ms, 86'400'000);
  EXPECT_EQ(parse_spans("a=1s,b=13h,c=12h"), std::nullopt);
}

TEST(JsonString, EscapesWhereverInALongTextItMust) {
  const std::string plain(50, '\xC3');
  for (const auto& [raw, escaped] :
       {std::pair{"\"", R"(\")"}, {"\\", R"(\\)"}, {"\n", R"(\n)"}, {"\x1F", R"(\u001f)"}}) {
    for (std::size_t at = 0; at <= plain.size(); ++at) {
      EXPECT_EQ(json_string(std::string(plain).insert(at, raw)),
                '"' + std::string(plain).insert(at, escaped) + '"');
    }
  }
}

}  // namespace
}  // namespace tokenpace
