#pragma once

// Calls that the gateway makes on its own behalf. They are routed, retried and recorded like any
// other.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "gateway/proxy/request_context.h"
#include "gateway/proxy/worker.h"

namespace tokenpace::gateway {

struct SubrequestReply {
  int status = 0;  // 0 where it broke off
  std::string body;
  Record record;
  std::string label;  // of the target
  bool may_be_kept = false;

  [[nodiscard]] bool ok() const { return status == 200 && record.status == Status::ok; }
};

// `done` is called later, on the worker's thread, unless that stops first. Returns a number for
// Worker::cancel().
std::uint64_t call_within(Worker& worker, std::unique_ptr<RequestContext> context,
                          std::function<void(SubrequestReply)> done);

// Null where the route cannot take it, or there is no memory for it.
std::unique_ptr<RequestContext> subrequest_for(Worker& worker,
                                               std::shared_ptr<const WorkerConfig> worker_config,
                                               const Route& route, SubrequestKind subrequest,
                                               net::ReceivedRequest request,
                                               const Key* key = nullptr);

}  // namespace tokenpace::gateway
