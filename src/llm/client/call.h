#pragma once
// The interface to one timed call on an event loop: over HTTP, over a WebSocket, or a pipeline's.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audio/playback.h"
#include "llm/client/reply_reader.h"
#include "model/chat.h"
#include "model/key_command.h"
#include "model/record.h"
#include "model/target.h"
#include "net/pool.h"

namespace tokenpace::llm {

class Client;

// How far a call has got.
struct CallProgress {
  Instant sent_at;  // for a caller who is speaking, when the speech will end
  std::optional<Instant> last_token_at;
  bool any_output = false;
  bool over = false;
};

// What all the calls of one measurement share.
struct CallSettings {
  Api api = Api::openai_chat;
  bool stream = true;
  Duration timeout = 120s;
  std::optional<Duration> silence_timeout;
  std::vector<std::string> secrets;
  std::shared_ptr<KeyCommand> key_command;  // the target's, if it has one
  Epoch epoch;
  std::function<void(const CallProgress&)> on_progress;  // optional; on the call's own thread
  // Absent for one request over HTTP.
  std::function<std::unique_ptr<Client>(net::Loop&, const net::Route&, const net::PoolOptions&)>
      client;
  // For what only its target says of a reply: a service's output, the rate of raw speech.
  const Target* target = nullptr;
  // Where times are to run from the end of the upload: the quickest so far, in ns for each byte.
  std::shared_ptr<std::atomic<double>> quickest_upload;
};

// One timed request at a time, each ending in exactly one Record. The record's `model` is the one
// that the reply named; what identifies the request (id, target and so on) is left to the caller.
class Call {
 public:
  struct Outcome {
    Record record;
    Instant replied_at, ended_at;
    QuotaReport quota;
    // What the reply held, where it was to be kept. `embedding` is the first, as a JSON array, and
    // `ranking` has the places of the request's documents, the best first.
    std::string text, embedding;
    std::vector<std::string> documents;
    std::vector<std::size_t> ranking;
    bool reasoned = false;
  };
  // It must not start the next request before it returns.
  using Callback = std::function<void(Outcome)>;

  Call(const CallSettings& settings, Callback on_done)
      : settings_(settings), on_done_(std::move(on_done)) {}
  virtual ~Call() = default;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  struct Start {
    Instant scheduled_at;
    std::optional<Instant> waiting_since;  // for a concurrency cap: its clock has run since then
    bool keep_text = false;
    // What the request was made from, for a call that needs more than its bytes.
    std::shared_ptr<const Chat> input;
    std::int64_t step = 0, steps = 1;  // of its task, for a call that keeps a session open
    // Gets the answer as it comes, without any reasoning.
    std::function<void(std::string_view text, Instant at)> on_text;
    bool awaits_reasoning = false;        // nothing is the answer until a </think> has come
    audio::Playback* playback = nullptr;  // also gets the reply's audio
  };
  virtual void start(std::string request, const Start& start) = 0;
  // Records a request that waited and will now never be sent.
  void abandon(const Start& start, Cut why);
  virtual void cancel() = 0;

  [[nodiscard]] virtual bool active() const = 0;
  [[nodiscard]] virtual CallProgress progress() const = 0;

 protected:
  const CallSettings& settings_;
  Callback on_done_;
};

// One thread's connections to a target, over which its calls go. It must outlive them.
class Client {
 public:
  virtual ~Client() = default;

  // Opens the warm connections, and calls back when all are open or one could not be.
  virtual void warm_up(std::function<void()> on_ready) = 0;
  virtual std::unique_ptr<Call> new_call(const CallSettings& settings, Call::Callback on_done) = 0;
};

std::unique_ptr<Client> make_client(const CallSettings& settings, net::Loop& loop,
                                    const net::Route& route, const net::PoolOptions& options);

}  // namespace tokenpace::llm
