#pragma once
// Builds batch files and jobs for tests, in a store that can be closed and opened again.

#include <fmt/format.h>

#include <optional>
#include <string>

#include "base/json_span.h"
#include "gateway/techniques/batch/batch_store.h"
#include "support/expect.h"

namespace tokenpace::gateway::batch {

inline std::string request_line(std::string_view id, std::string_view model = "chat") {
  return fmt::format(R"({{"custom_id":"{}","method":"POST","url":"/v1/chat/completions",)"
                     R"("body":{{"model":"{}","messages":[{{"role":"user","content":"Hi"}}]}}}})"
                     "\n",
                     id, model);
}

class WithBatchStore : public testing::Test {
 protected:
  WithBatchStore() { reopen(); }

  void reopen() { batches.emplace(path); }

  // A job of ann's, with the requests "a", "b" and "c" on lines 1, 3 and 4.
  Job add_job(std::int64_t created_at = seconds_now()) {
    batches->add_file({.id = "in", .owner = "ann", .purpose = "batch"},
                      request_line("a") + "\n" + request_line("b") + request_line("c"));
    Job job{.id = "job",
            .owner = "ann",
            .input_file = "in",
            .endpoint = "/v1/chat/completions",
            .route = "chat",
            .created_at = created_at,
            .total = 3};
    batches->add_job(job, [](const Line&) {}, [] {});
    return job;
  }

  [[nodiscard]] Job stored_job() const { return batches->job("job").value(); }

  // Each result in the file, such as "a 200" or "b batch_expired".
  [[nodiscard]] std::vector<std::string> outcomes_in(const std::optional<std::string>& file) const {
    std::vector<std::string> found;
    for (const Line& line : batches->lines(file.value_or(""), 0, SIZE_MAX)) {
      const JsonObject result = scan_object(line.text);
      found.push_back(fmt::format("{} {}{}", result["custom_id"].text(),
                                  result["response"]["status_code"].raw(),
                                  result["error"]["code"].text()));
    }
    return found;
  }

  Scratch scratch;
  std::string path = scratch.file("batches", "");
  std::optional<BatchStore> batches;
};

}  // namespace tokenpace::gateway::batch
