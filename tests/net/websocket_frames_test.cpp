#include "net/websocket_frames.h"

#include <fmt/format.h>

#include "support/expect.h"

namespace tokenpace::net {
namespace {

using namespace std::string_literals;

std::string items_in(FrameDecoder& decoder, std::string_view bytes) {
  std::string log;
  decoder.feed(bytes);
  while (const auto item = decoder.next()) {
    log += item->violation
               ? fmt::format("[violation {}]", item->code)
               : fmt::format("[{} {} {}]", static_cast<int>(item->opcode), item->code, item->data);
  }
  return log;
}

// Also checks that the same is read with a cut at any byte, and with a cut at every byte.
std::string decoded(Role reader, std::string_view wire, std::size_t limit = 100'000) {
  FrameDecoder bytewise(reader, limit);
  std::string log;
  for (std::size_t at = 0; at < wire.size(); ++at) log += items_in(bytewise, wire.substr(at, 1));
  for (std::size_t cut = 0; cut <= std::min<std::size_t>(wire.size(), 300); ++cut) {
    FrameDecoder decoder(reader, limit);
    const std::string first = items_in(decoder, wire.substr(0, cut));
    EXPECT_EQ(first + items_in(decoder, wire.substr(cut)), log) << cut;
  }
  return log;
}

TEST(WebSocketFrames, ReadsTheExamplesOfTheStandard) {
  EXPECT_EQ(decoded(Role::client, "\x81\x05Hello"), "[1 0 Hello]");
  EXPECT_EQ(decoded(Role::server, "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), "[1 0 Hello]");
  EXPECT_EQ(decoded(Role::client, "\x01\x03Hel\x80\x02lo"), "[1 0 Hello]");
}

TEST(WebSocketFrames, AControlFrameMayComeWithinAMessageAndACharacter) {
  EXPECT_EQ(decoded(Role::client, "\x01\x02x\xc3\x89\x02hi\x00\x00\x80\x01\xa9\x81\x00"s),
            "[9 0 hi][1 0 xé][1 0 ]");
}

TEST(WebSocketFrames, WhatOneSideWritesTheOtherReadsAtEachFormOfLength) {
  for (const Role sender : {Role::client, Role::server}) {
    for (const std::size_t size : {0, 1, 7, 8, 9, 125, 126, 4'097, 65'535, 65'536}) {
      std::string data(size, '\0');
      for (std::size_t at = 0; at < size; ++at) data[at] = static_cast<char>(at * 7);
      std::string wire;
      append_frame(wire, sender, Opcode::binary, data);
      append_frame(wire, sender, Opcode::close, close_data(4000, "bye"));
      EXPECT_EQ(decoded(sender == Role::client ? Role::server : Role::client, wire),
                "[2 0 " + data + "][8 4000 bye]");
    }
  }
}

TEST(WebSocketFrames, NothingIsReadAfterAViolation) {
  const std::vector<std::pair<std::string, int>> cases{
      {"\xc1\x01x", 1002},          {"\x83\x01x", 1002},          {"\x8b\x01x", 1002},
      {"\x80\x01x", 1002},          {"\x01\x01x\x81\x01x", 1002}, {"\x09\x01x", 1002},
      {"\x81\x7e\x00\x01x"s, 1002}, {"\x81\x81mmmmx", 1002},      {"\x88\x01x", 1002},
      {"\x88\x02\x03\xed", 1002},   {"\x81\x01\xff", 1007},       {"\x88\x03\x03\xe8\xff", 1007}};
  for (const auto& [wire, code] : cases)
    EXPECT_EQ(decoded(Role::client, wire + "\x81\x01y"), fmt::format("[violation {}]", code));
  EXPECT_EQ(decoded(Role::server, "\x81\x01x"), "[violation 1002]");
}

TEST(WebSocketFrames, TheLimitIsOnAWholeMessageAndNeedsNoMoreThanItsFirstByte) {
  EXPECT_EQ(decoded(Role::client, "\x01\x02xx\x80\x02yy\x81\x04zzzz", 4), "[1 0 xxyy][1 0 zzzz]");
  EXPECT_EQ(decoded(Role::client, "\x01\x02xx\x80\x03y", 4), "[violation 1009]");
  EXPECT_EQ(decoded(Role::client, "\x81\x7f\x7f\xff\xff\xff\xff\xff\xff\xffx"), "[violation 1009]");
}

TEST(WebSocketFrames, KnowsWhetherAnyByteFollowedAMessage) {
  for (const std::size_t size : {1, 126, 70'000}) {
    std::string wire;
    append_frame(wire, Role::client, Opcode::text, std::string(size, 'x'));
    for (const std::string& bytes : {wire, wire + "\x81"}) {
      FrameDecoder decoder(Role::server, size);
      decoder.feed(bytes);
      ASSERT_TRUE(decoder.next());
      EXPECT_EQ(decoder.has_more(), bytes != wire);
    }
  }
}

TEST(WebSocketFrames, ALongReasonIsCutBetweenCharacters) {
  EXPECT_EQ(close_data(1000, std::string(122, 'x') + "é"), "\x03\xe8" + std::string(122, 'x'));
  EXPECT_EQ(close_data(close_code::none, "x"), "");
}

}  // namespace
}  // namespace tokenpace::net
