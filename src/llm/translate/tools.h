#pragma once

// Gives every target plain function tools with names and ids that it takes, and gives the client
// its own kinds back.

#include <map>
#include <string>

#include "llm/dialect/canonical_reply.h"
#include "llm/dialect/canonical_request.h"

namespace tokenpace::translate {

struct ToolName {
  std::string space, name;
  bool custom = false;
};
struct ToolChanges {
  std::map<std::string, ToolName, std::less<>> changed;  // by the name that is sent
  bool one_call_at_most = false;
};

// Throws Untranslatable.
ToolChanges flatten_tools(llm::CanonicalRequest& ask, const llm::Destination& to);

// Undoes that in a reply's calls.
class CallRestorer {
 public:
  CallRestorer(ToolChanges changes, bool plain_ids)
      : changes_(std::move(changes)), plain_ids_(plain_ids) {}

  // Gemini has no ban on parallel calls, and some engines ignore theirs. A model that is not shown
  // its later calls makes them again once it has the first one's result.
  [[nodiscard]] bool is_banned(const llm::Piece& call) const {
    return changes_.one_call_at_most && call.call > 0;
  }
  void restore(llm::Piece& call);
  // The input of custom tools whose arguments did not have the form that was asked for.
  std::vector<llm::Piece> finish();

 private:
  // Takes the one string out of a function's arguments, as they come.
  struct Input {
    std::string unread;
    bool begun = false, ended = false;

    std::string read(std::string_view escaped_arguments);
  };

  ToolChanges changes_;
  bool plain_ids_;
  std::map<std::int64_t, Input> inputs_;  // by call
};

}  // namespace tokenpace::translate
