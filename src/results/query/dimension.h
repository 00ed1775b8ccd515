#pragma once
// What requests can be told apart by: docs/reference/report.md lists the names.
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/record.h"
#include "model/run.h"

namespace tokenpace::results {

// Where a record comes from.
struct Origin {
  const Run* run = nullptr;
  const ResultInfo* info = nullptr;
};

bool is_unknown(const Value& value);  // null, or the word "unknown"

struct Dimension {
  std::string name;
  std::vector<std::string_view> fields;  // of a record; none where a whole result has one value
  std::function<Value(const Origin&, const Record&)> value;
  std::function<std::string(const Value&)> text;  // of a value that is known
  std::vector<std::string> choices;               // all its texts, where they are few
  bool text_is_value = false;                     // the value only orders them
  bool given = false;                             // by the client, however the request then went
  Duration period{};                              // of the clock, where that decides it

  [[nodiscard]] std::string label(const Value& of) const;
};

// The longest prompt of each of the first three quartiles, and the range of them all.
struct Quartiles {
  void count(const Record& record);
  void settle();

  std::map<std::int64_t, std::int64_t> counts;  // by length
  std::array<std::int64_t, 3> ends{};
};

// The kind of each task in some runs, so that its calls can go by it.
class TaskKinds {
 public:
  void add(const Origin& origin, std::int64_t task);
  [[nodiscard]] Value of(const Origin& origin, const Record& record) const;

 private:
  std::set<std::string> names_;
  std::map<std::string, std::unordered_map<std::int64_t, const std::string*>> by_run_;
};

struct Vocabulary {
  std::set<std::string> tags, request_tags;      // the latter are among the former
  std::function<Duration(WallTime)> utc_offset;  // absent for UTC
  std::shared_ptr<Quartiles> quartiles = std::make_shared<Quartiles>();
  std::shared_ptr<TaskKinds> kinds = std::make_shared<TaskKinds>();
};

// Is it what a budget judges, or a part of that?
bool is_an_outcome(const Dimension& dimension);
// May a request that failed lack it, or have it because it failed?
bool follows_the_outcome(const Dimension& dimension);

enum class Use : std::uint8_t { by, where };

// Throws Error.
Dimension dimension_named(std::string_view name, Use use, const Vocabulary& vocabulary);

}  // namespace tokenpace::results
