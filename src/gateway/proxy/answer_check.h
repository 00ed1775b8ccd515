#pragma once

// Checks of answers against a reference, whichever technique makes them: their tallies, and what
// is paused for too little agreement.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/proxy/worker.h"
#include "results/summary/agreement.h"

namespace tokenpace::gateway {

// One route's. Any thread may call it.
class CheckBoard {
 public:
  struct Pauses {
    Techniques techniques;
    std::vector<std::string> targets;
    Instant last_at;
  };

  // With no floor, nothing is paused.
  CheckBoard(std::string route, std::optional<double> floor, std::string reference)
      : route_(std::move(route)), floor_(floor), reference_(std::move(reference)) {}

  // `of` is a target's name, unless there is a technique.
  void add(const std::string& of, std::optional<Technique> technique, bool agreed, Instant at);

  [[nodiscard]] std::optional<Pauses> pauses() const;  // quick where there are none
  [[nodiscard]] std::vector<results::Agreement> tallies() const;

 private:
  struct Entry {
    results::Agreement tally;
    results::FloorTest test;
  };

  std::string route_;
  std::optional<double> floor_;
  std::string reference_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  Pauses pauses_;
  std::atomic<bool> any_paused_ = false;
};

// One check, on one worker's thread. The record of the reference's call waits here for the verdict,
// and is stored without one if the check is abandoned.
class AnswerCheck {
 public:
  AnswerCheck(Worker& worker, const Route& route, std::string target)
      : worker_(worker), board_(route.checks), of_(std::move(target)) {}
  AnswerCheck(Worker& worker, const Route& route, Technique technique)
      : worker_(worker), board_(route.checks), of_(name_of(technique)), technique_(technique) {}
  ~AnswerCheck() { release(); }
  AnswerCheck(const AnswerCheck&) = delete;
  AnswerCheck& operator=(const AnswerCheck&) = delete;

  void hold(telemetry::RequestEvent&& event, Record&& record);
  void conclude(std::optional<bool> agreed);  // nothing where they could not be compared

 private:
  void release();

  Worker& worker_;
  std::shared_ptr<CheckBoard> board_;
  std::string of_;
  std::optional<Technique> technique_;
  bool concluded_ = false;
  std::optional<bool> agreed_;
  std::optional<std::pair<telemetry::RequestEvent, Record>> held_;
};

}  // namespace tokenpace::gateway
