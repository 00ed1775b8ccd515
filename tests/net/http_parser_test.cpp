#include "net/http_parser.h"

#include <fmt/format.h>

#include "support/expect.h"
#include "support/splits.h"

namespace tokenpace::net {
namespace {

using Progress = HttpParser::Progress;

struct ParsedReply : HttpParser::Listener {
  explicit ParsedReply(const std::vector<std::string_view>& pieces) {
    for (const std::string_view piece : pieces) {
      if (progress == Progress::incomplete) progress = parser.feed(piece);
    }
  }
  void on_head(HttpHead& head) override { statuses.push_back(head.status); }
  void on_body(std::string_view bytes) override { body += bytes; }

  std::vector<int> statuses;
  std::string body;
  Progress progress = Progress::incomplete;
  HttpParser parser{HttpParser::Kind::response, *this};
};

TEST(HttpParser, AnySplitGivesTheSameMessage) {
  EXPECT_TRUE(
      rc::check([](const std::vector<std::string>& chunks, const std::vector<std::uint8_t>& sizes) {
        std::string wire =
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
        std::string body;
        for (const std::string& chunk : chunks) {
          if (!chunk.empty()) wire += fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk);
          body += chunk;
        }
        wire += "0\r\n\r\n";
        for (const auto& cuts : {sizes, std::vector<std::uint8_t>(wire.size())}) {
          const ParsedReply response(pieces_of(wire, cuts));
          RC_ASSERT(response.body == body);
          RC_ASSERT(response.statuses == std::vector{200});
          RC_ASSERT(response.parser.reusable());
        }
      }));
}

TEST(HttpParser, BodyBytesArePassedOnBeforeTheirChunkEnds) {
  EXPECT_EQ(ParsedReply({"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nff\r\nearly"}).body,
            "early");
}

TEST(HttpParser, ACloseCompletesOnlyABodyWithNoOtherFraming) {
  ParsedReply unframed({"HTTP/1.0 200 OK\r\n\r\nabc"});
  EXPECT_EQ(unframed.parser.finish(), Progress::complete);
  EXPECT_FALSE(unframed.parser.reusable());
  EXPECT_EQ(ParsedReply({"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"}).parser.finish(),
            Progress::incomplete);
}

TEST(HttpParser, EndlessHeadersAndChunkLinesMeetTheLimit) {
  const std::string filler(1000, 'a');
  const std::string field = "X: " + filler + "\r\n";
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"HTTP/1.1 200 OK\r\n", field},
      {"HTTP/1.1 200 OK\r\nX: ", filler},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", filler}};
  for (const auto& [start, repeated] : cases) {
    std::vector<std::string_view> pieces(80, repeated);
    pieces[0] = start;
    EXPECT_THAT(ParsedReply(pieces).parser.error(), HasSubstr("64 KiB")) << start;
  }
}

TEST(HttpParser, TheLimitOnHeadersIsTheSameWhereverTheyAreSplit) {
  for (const int fields : {10'900, 10'940}) {
    std::string wire = "HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n";
    for (int i = 0; i < fields; ++i) wire += "X: y\r\n";
    wire += "\r\n" + std::string(9000, 'b');
    for (const std::size_t cut : {1, 30'000, 65'000, 65'536, 70'000}) {
      const std::string_view text = wire;
      EXPECT_EQ(ParsedReply({text.substr(0, cut), text.substr(cut)}).progress,
                fields == 10'900 ? Progress::complete : Progress::malformed)
          << cut;
    }
  }
}

TEST(HttpParser, OtherProtocolsAreMalformed) {
  EXPECT_EQ(ParsedReply({"SSH-2.0-OpenSSH_9.2\r\n"}).progress, Progress::malformed);
  EXPECT_EQ(ParsedReply({"\x15\x03\x03"}).progress, Progress::malformed);
}

}  // namespace
}  // namespace tokenpace::net
