#pragma once
// Takes OTLP's requests from any server's loop, and reads and stores their spans on a thread of its
// own. A request is answered with 200 only once its spans are in the store.

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "store/writer.h"
#include "traces/receiver/otlp_http.h"
#include "traces/trace_table.h"

namespace tokenpace::traces {

class Receiver {
 public:
  using Tenant = std::optional<std::string>;
  static constexpr std::size_t most_waiting = 256;  // requests of one tenant

  // Every function here, and those of `table`, is called on the receiver's thread.
  struct Settings {
    std::vector<std::string> attributes;  // that become tags
    GatewaySpans gateway_spans = GatewaySpans::kept;
    TraceTable::Settings table;  // the receiver bounds its bytes and records
    bool gives_way = false;      // to threads that time replies
    // Sees each change before it is stored, and is called at least once a second.
    std::function<void(const TraceTable::Changes&)> on_changes;
    std::function<void(const Refusal&)> on_refusal;  // with 200, of some spans of a request
  };

  struct Counts {
    std::int64_t accepted = 0;                         // spans
    std::int64_t invalid = 0, late = 0, too_many = 0;  // spans that were rejected
    std::map<int, std::int64_t> refused;               // requests, by status
    std::int64_t open_traces = 0;

    [[nodiscard]] std::int64_t rejected() const { return invalid + late + too_many; }
    Counts& operator+=(const Counts& more);
  };

  // `writer` is one for live traffic, and must not finish before stop().
  Receiver(Settings settings, store::Writer& writer);
  ~Receiver() { stop(); }

  // For a request that has a signal_of(). Metrics and logs are discarded. Call it on the thread of
  // `loop`, which must last until stop().
  std::unique_ptr<net::Session> serve(net::Loop& loop, net::ReceivedRequest&& request,
                                      const Tenant& tenant, net::Responder& responder);

  [[nodiscard]] std::map<Tenant, Counts> counts() const;
  void count_refused(const Tenant& tenant, int status);  // a request that the server refused itself

  void stop();  // after storing what waits, and settling every trace

 private:
  struct Export {
    net::ReceivedRequest request;
    Tenant tenant;
    std::function<void(net::Response)> answer;
    std::optional<Refusal> refusal;
    Counts counts;
  };

  void run();
  std::optional<Export> next(Duration patience);
  void take(Export& one);
  bool store_changes(Instant at);
  void answer(std::vector<Export>& exports);

  Settings settings_;
  store::Writer& writer_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Export> waiting_;
  std::map<Tenant, Counts> counts_;
  bool stopping_ = false;

  // Only the receiver's thread uses these.
  TraceTable table_;
  std::size_t unstored_spans_ = 0;
  std::vector<Record> unstored_;  // those that the store has refused
  std::optional<Refusal> failure_;
  std::thread thread_;
};

}  // namespace tokenpace::traces
