#include "base/text.h"

#include "base/json_span.h"
#include "base/units.h"
#include "base/url.h"
#include "support/expect.h"

namespace tokenpace {
namespace {

TEST(Text, WidthIsInATerminalsColumns) {
  EXPECT_EQ(display_width("naïve"), 5);
  EXPECT_EQ(display_width("nai\u0308ve"), 5);
  EXPECT_EQ(display_width("通义千问"), 8);
  EXPECT_EQ(display_width("한국어 ｶﾅ"), 9);
  EXPECT_EQ(display_width("🚀"), 2);
  EXPECT_EQ(display_width("✗ · █…"), 6);
  EXPECT_EQ(display_width("a\xFF\xC3"), 3);
}

TEST(Text, EachByteOfMalformedUtf8IsReplaced) {
  EXPECT_EQ(printable("\xC0\xAF"), "\uFFFD\uFFFD");
  EXPECT_EQ(printable("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(printable("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(printable("通\xE4\xB9"), "通\uFFFD\uFFFD");
}

TEST(Text, ANumberMustFillItsTextAndFitItsType) {
  EXPECT_EQ(parse_as<std::uint16_t>("65535"), 65'535);
  EXPECT_EQ(parse_as<std::uint16_t>("65536"), std::nullopt);
  EXPECT_EQ(parse_as<int>("ff", 16), 255);
  EXPECT_EQ(parse_as<double>("1.5e3"), 1'500);
  EXPECT_EQ(parse_decimal(".5"), 0.5);
  EXPECT_EQ(parse_decimal("5."), 5);
  for (const char* bad : {"", ".", "1.2.3", "1e3", "-1", "inf", "1 "})
    EXPECT_EQ(parse_decimal(bad), std::nullopt) << bad;
  EXPECT_EQ(JsonSpan("1e999").number(), std::nullopt);
}

TEST(Text, PercentEncodingKeepsOnlyWhatItIsToldTo) {
  EXPECT_EQ(percent_encoded("a b&c=/é-_.~"), "a%20b%26c%3D%2F%C3%A9-_.~");
  EXPECT_EQ(percent_encoded("org/model@1?", "/@"), "org/model@1%3F");
  EXPECT_EQ(percent_encoded(""), "");
}

}  // namespace
}  // namespace tokenpace
