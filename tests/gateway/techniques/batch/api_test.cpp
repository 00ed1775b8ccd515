#include "gateway/techniques/batch/api.h"

#include "support/batches.h"

namespace tokenpace::gateway::batch {
namespace {

class BatchCalls : public WithBatchStore {
 protected:
  // The reply's JSON, the file that it sends, or a refusal such as "404 file_not_found".
  std::string call(std::string_view method, std::string_view target, std::string_view body = {}) {
    const std::size_t mark = std::min(target.find('?'), target.size());
    const Call made{method,
                    target.substr(0, mark),
                    target.substr(std::min(mark + 1, target.size())),
                    "multipart/form-data; boundary=X",
                    body,
                    owner};
    if (!is_ours(made)) return "for the provider";
    const Reply reply = answer(*batches, made, [](const std::string& model) {
      return model == "chat" ? std::optional(BatchRoute{model}) : std::nullopt;
    });
    if (reply.problem) return fmt::format("{} {}", reply.problem->status, reply.problem->code);
    return reply.download ? "the file " + reply.download->id : reply.json;
  }

  static std::string upload_form(std::string_view purpose, std::string_view content) {
    return fmt::format(
        "--X\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\n{}\r\n"
        "--X\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\n{}\r\n--X--",
        purpose, content);
  }

  static std::string member(const std::string& json, std::string_view name) {
    return scan_object(json)[name].text();
  }

  std::string upload(const std::string& content = request_line("a")) {
    return member(call("POST", "/files", upload_form("batch", content)), "id");
  }

  // A member in `more` replaces the usual one.
  std::string create(const std::string& file, std::string_view more = {}) {
    return call("POST", "/batches",
                fmt::format(R"({{"input_file_id":"{}","endpoint":"/v1/chat/completions",)"
                            R"("completion_window":"24h"{}}})",
                            file, more));
  }

  std::string owner = "ann";
};

TEST_F(BatchCalls, AnUploadBecomesABatchThatReadsTheSameAfterARestart) {
  const std::string created = create(upload(request_line("a") + "\n" + request_line("b")));
  EXPECT_EQ(member(created, "status"), "in_progress");
  EXPECT_EQ(scan_object(created)["request_counts"].raw(),
            R"({"total":2,"completed":0,"failed":0})");
  reopen();
  EXPECT_EQ(call("GET", "/batches/" + member(created, "id")), created);
}

TEST_F(BatchCalls, AFileCanBeDownloadedUntilItIsDeleted) {
  const std::string id = upload();
  EXPECT_EQ(call("GET", "/files/" + id + "/content"), "the file " + id);
  EXPECT_EQ(call("DELETE", "/files/" + id + "/content"), "405 invalid_method");
  EXPECT_EQ(call("DELETE", "/files/" + id),
            R"({"id":")" + id + R"(","object":"file","deleted":true})");
  EXPECT_EQ(call("GET", "/files/" + id + "/content"), "404 file_not_found");
}

TEST_F(BatchCalls, AnotherOwnerFindsNeitherTheFileNorTheBatch) {
  const std::string file = upload();
  const std::string job = "/batches/" + member(create(file), "id");
  owner = "bob";
  EXPECT_EQ(call("GET", "/files/" + file + "/content"), "404 file_not_found");
  EXPECT_EQ(call("DELETE", "/files/" + file), "404 file_not_found");
  EXPECT_EQ(create(file), "404 file_not_found");
  EXPECT_EQ(call("GET", job), "404 batch_not_found");
  EXPECT_EQ(call("POST", job + "/cancel"), "404 batch_not_found");
  for (const char* list : {"/files", "/batches"})
    EXPECT_EQ(call("GET", list), R"({"object":"list","has_more":false,"data":[]})");
}

TEST_F(BatchCalls, BadSettingsAreRefusedAndStoreNoBatch) {
  const std::string file = upload();
  EXPECT_EQ(create(file, R"(,"endpoint":"/v1/images")"), "400 invalid_endpoint");
  EXPECT_EQ(create(file, R"(,"completion_window":"1h")"), "400 invalid_window");
  EXPECT_EQ(create(file, R"(,"metadata":[])"), "400 invalid_metadata");
  EXPECT_EQ(create(file, R"(,"output_expires_after":{"seconds":0})"), "400 invalid_expiry");
  EXPECT_EQ(batches->jobs(owner, "", 10).size(), 0);
}

TEST_F(BatchCalls, OnlyABatchThatHasNotEndedCanBeCancelled) {
  const std::string cancel = "/batches/" + member(create(upload()), "id") + "/cancel";
  const std::string cancelling = call("POST", cancel);
  EXPECT_EQ(member(cancelling, "status"), "cancelling");
  EXPECT_EQ(call("POST", cancel), cancelling);
  const std::string failed = create(upload("not JSON"));
  EXPECT_EQ(member(failed, "status"), "failed");
  EXPECT_EQ(call("POST", "/batches/" + member(failed, "id") + "/cancel"), "400 batch_ended");
}

TEST_F(BatchCalls, BatchesAreListedInPagesWithTheNewestFirst) {
  const std::string file = upload();
  const std::array ids{member(create(file), "id"), member(create(file), "id"),
                       member(create(file), "id")};
  const std::string first = call("GET", "/batches?limit=2");
  EXPECT_EQ(member(first, "first_id"), ids[2]);
  EXPECT_EQ(member(first, "last_id"), ids[1]);
  EXPECT_EQ(scan_object(first)["has_more"].raw(), "true");
  const std::string second = call("GET", "/batches?limit=2&after=" + ids[1]);
  EXPECT_EQ(member(second, "first_id"), ids[0]);
  EXPECT_EQ(scan_object(second)["has_more"].raw(), "false");
}

TEST_F(BatchCalls, OtherPurposesAndTheProvidersOwnIdsAreLeftToIt) {
  EXPECT_EQ(call("POST", "/files", upload_form("fine-tune", "x")), "for the provider");
  EXPECT_EQ(call("GET", "/files?purpose=assistants"), "for the provider");
  EXPECT_EQ(call("GET", "/batches/batch_123"), "for the provider");
  EXPECT_EQ(create("file-123"), "for the provider");
}

}  // namespace
}  // namespace tokenpace::gateway::batch
