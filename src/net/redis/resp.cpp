#include "net/redis/resp.h"

#include <hiredis/hiredis.h>

#include <new>
#include <span>

namespace tokenpace::redis {
namespace {

std::string text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str != nullptr ? std::string(reply.str, reply.len) : "";
}

}  // namespace

std::string encode(Words command) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string_view word : command) {
    starts.push_back(word.empty() ? "" : word.data());  // NOLINT(*-stringview-data-usage)
    sizes.push_back(word.size());
  }
  char* wire = nullptr;
  const auto size =
      redisFormatCommandArgv(&wire, static_cast<int>(starts.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owned(wire, redisFreeCommand);
  return {wire, static_cast<std::size_t>(size)};
}

ReplyDecoder::ReplyDecoder() : reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
}

void ReplyDecoder::feed(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
}

bool ReplyDecoder::broken() const { return reader_->err != 0; }

std::optional<Reply> ReplyDecoder::next() {
  void* found = nullptr;
  if (redisReaderGetReply(reader_.get(), &found) != REDIS_OK || found == nullptr)
    return std::nullopt;
  const std::unique_ptr<redisReply, void (*)(void*)> whole(static_cast<redisReply*>(found),
                                                           freeReplyObject);
  if (whole->type == REDIS_REPLY_NIL) return Reply{};
  Reply reply{.kind = whole->type == REDIS_REPLY_ERROR ? Reply::Kind::error : Reply::Kind::value,
              .text = text_of(*whole)};
  for (const redisReply* item : std::span(whole->element, whole->elements))
    reply.items.push_back(text_of(*item));
  return reply;
}

}  // namespace tokenpace::redis
