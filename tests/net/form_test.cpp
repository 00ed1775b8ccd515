#include "net/form.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace tokenpace::net {
namespace {

constexpr std::string_view form_type = "multipart/form-data; boundary=\"X\"";

std::string form_with(std::string_view disposition, std::string_view content) {
  return fmt::format("--X\r\nContent-Disposition: form-data; {}\r\n\r\n{}\r\n--X--\r\n",
                     disposition, content);
}

TEST(Form, APartKeepsItsBytes) {
  const std::string body = form_with(R"(filename="a.jsonl"; name=file)", "1\r\n\r\n--Y\n");
  const FormPart part = parse_form(form_type, body).value().at("file");
  EXPECT_EQ(part.file_name, "a.jsonl");
  EXPECT_EQ(part.content, "1\r\n\r\n--Y\n");
}

TEST(Form, NoPartIsHiddenByALaterOneOfItsName) {
  std::string body = form_with("name=id", "first");
  body = body.substr(0, body.rfind("--X--")) + form_with("name=id", "second");
  const FormPart part = parse_form(form_type, body).value().at("id");
  EXPECT_EQ(part.earlier, std::vector<std::string_view>{"first"});
  EXPECT_EQ(part.content, "second");
}

TEST(Form, AFileNameMayHoldASemicolon) {
  const std::string body = form_with(R"(filename="a; name=b.jsonl"; name="file")", "");
  const auto parts = parse_form(form_type, body).value();
  ASSERT_TRUE(parts.contains("file"));
  EXPECT_EQ(parts.at("file").file_name, "a; name=b.jsonl");
}

TEST(Form, AnEscapedQuoteDoesNotHideTheNextParameter) {
  const std::string body = form_with(R"(filename="a\"b"; name="file")", "text");
  EXPECT_EQ(parse_form(form_type, body).value().at("file").content, "text");
}

TEST(Form, APartWhoseNameIsLostInAnOpenQuoteIsRefused) {
  EXPECT_FALSE(parse_form(form_type, form_with(R"(filename="a; name=file)", "text")));
}

TEST(Form, OneThatIsCutShortOrHasNoBoundaryIsRefused) {
  const std::string body = form_with("name=file", "text");
  for (std::size_t size = 0; size < body.size() - 2; ++size)
    EXPECT_FALSE(parse_form(form_type, body.substr(0, size))) << size;
  EXPECT_FALSE(parse_form("multipart/form-data", body));
}

}  // namespace
}  // namespace tokenpace::net
