#pragma once
// Delivery of alerts to a webhook, with retries.
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "model/target.h"
#include "net/route.h"

namespace tokenpace::results {

// Posts JSON in order, from a thread of its own, and tries again until it is taken or refused.
class Webhook {
 public:
  Webhook(Target address, net::Route route);
  ~Webhook();

  void send(std::string id, std::string json);
  // Waits a little for what is on its way, unless that has already failed once.
  void finish();

  struct Attempt {
    std::string id;
    bool last = false;    // it will not be sent again
    std::string problem;  // empty where it was taken; it never has the address, which is a secret
  };
  std::vector<Attempt> take_attempts();

 private:
  void run();
  Attempt post(const std::string& id, const std::string& json);

  Target address_;
  net::Route route_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<std::string, std::string>> queue_;
  std::vector<Attempt> attempts_;
  int failures_ = 0;  // in a row
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace tokenpace::results
