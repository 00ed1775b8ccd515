#pragma once

// The semantic cache's work for one request: embed the question, look it up, store and check the
// answer.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "gateway/proxy/subrequest.h"
#include "gateway/techniques/cache/cache.h"
#include "gateway/techniques/cache/cache_key.h"

namespace tokenpace::gateway::cache {

// It may outlive its request. The answer and the question's embedding arrive in either order, and
// it holds the first until the second has come.
class PendingCacheEntry : public std::enable_shared_from_this<PendingCacheEntry> {
 public:
  static constexpr int most_embedding = 64, most_checking = 16, late_before_skipping = 3;

  PendingCacheEntry(Worker& worker, const RequestContext& context, std::string key);

  // Asks for the embedding. False where the request should not wait for it; else `then` is called
  // when it has come or failed.
  bool embed(const RequestContext& context, bool may_wait, std::function<void()> then);
  void stop_waiting() { then_ = nullptr; }

  // An answer to a question that means the same, if such are being served; else null.
  std::shared_ptr<const Answer> find_similar();
  void check_now_and_then(const RequestContext& context);  // audits a sample of hits
  void check_by(RequestContext& context);  // whose own answer will judge the similar one, if any

  void keep(Answer answer);
  void keep(SubrequestReply reply);

 private:
  void call_embedder(std::string input, std::function<void(std::vector<Vector>)> done);
  void describe();
  void judge(const std::string& text);
  void conclude(bool wrong);

  Worker& worker_;
  std::shared_ptr<const WorkerConfig> worker_config_;
  const Route& route_;
  const Route* embedder_;
  RouteCache& cache_;
  const Key* client_key_;
  std::optional<std::string> tenant_;
  Api api_;
  std::string key_;
  std::optional<Meaning> meaning_;
  bool embedded_ = false, answered_ = false;
  AnswerCache::Similar similar_;  // to be judged by this request's own answer
  std::shared_ptr<AnswerCheck> check_;
  std::function<void()> then_;
};

}  // namespace tokenpace::gateway::cache
