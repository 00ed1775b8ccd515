#pragma once

// Sends another request's reply to this request's client, and records it.

#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"
#include "gateway/techniques/cache/answer_cache.h"
#include "llm/client/reply_reader.h"

namespace tokenpace::gateway::cache {

class CacheReplay {
 public:
  CacheReplay(Worker& worker, RequestContext& context, net::Responder& responder,
              Technique technique);

  void play(const Answer& answer, std::string_view body);  // all of the rest, at once

  void begin(std::string_view target, std::optional<Duration> age,
             std::optional<std::uint64_t> length);
  void send(std::string_view bytes);
  void end(const std::optional<llm::Cut>& cut, const Answer* original = nullptr);

 private:
  Worker& worker_;
  RequestContext& context_;
  net::Responder& responder_;
  Technique technique_;
  llm::ReplyReader reader_;
  std::string target_;
};

bool has_the_form(const Answer& answer, const RequestContext& context);
// The answer as a stream or whole, as the request asks. Nothing where something would be lost.
std::optional<std::string> converted_body(const Answer& answer, const RequestContext& context);

}  // namespace tokenpace::gateway::cache
