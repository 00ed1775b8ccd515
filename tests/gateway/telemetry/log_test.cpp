// Tests of the gateway's log.
#include "gateway/telemetry/log.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/json.h"
#include "support/expect.h"
#include "support/records.h"

namespace tokenpace::telemetry {
namespace {

std::vector<std::string> lines_logged(Log::Detail detail, const std::function<void(Log&)>& use) {
  const Scratch scratch;
  const std::string path = scratch.file("log", "");
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  {
    Log log(descriptor, detail);
    use(log);
  }
  ::close(descriptor);
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

TEST(GatewayLog, AnEventIsOneLineOfJsonWhateverItsMessageHolds) {
  const auto lines = lines_logged(Log::Detail::events, [](Log& log) {
    log.event(Log::Level::warning, "name", "two\nlines \x1b[31m\"", {{"count", std::int64_t{3}}});
  });
  ASSERT_EQ(lines.size(), 1);
  JsonParser parser;
  const Json line = parser.parse(lines[0]);
  EXPECT_EQ(line["level"].text(), "warning");
  EXPECT_EQ(line["event"].text(), "name");
  EXPECT_EQ(line["count"].count(), 3);
  EXPECT_THAT(std::string(line["message"].text()),
              AllOf(HasSubstr("lines"), Not(HasSubstr("\x1b"))));
}

TEST(GatewayLog, EachDetailAddsAKindOfRequestAndLeavingIsNoFailure) {
  const auto three_requests = [](Log& log) {
    log.request(good_record(0), "r", everyone);
    log.request(failed_record(1), "r", everyone);
    log.request({.status = Status::cancelled}, "r", everyone);
  };
  EXPECT_THAT(lines_logged(Log::Detail::events, three_requests), IsEmpty());
  EXPECT_THAT(lines_logged(Log::Detail::failures, three_requests),
              ElementsAre(AllOf(HasSubstr(R"("http_status":500)"), HasSubstr(R"("route":"r")"))));
  EXPECT_EQ(lines_logged(Log::Detail::requests, three_requests).size(), 3);
}

TEST(GatewayLog, AReaderThatStallsLosesLinesAndHoldsUpNobody) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  {
    Log log(ends[1], Log::Detail::events);
    for (int i = 0; i < 40'000 && log.dropped() == 0; ++i) log.event(Log::Level::info, "e", "m");
    EXPECT_EQ(log.dropped(), 1);
  }
  for (const int end : ends) ::close(end);
}

}  // namespace
}  // namespace tokenpace::telemetry
