#include "gateway/techniques/batch/batch_store.h"

#include "support/batches.h"

namespace tokenpace::gateway::batch {
namespace {

class ReopenedBatches : public WithBatchStore {
 protected:
  void add_result(std::int64_t place, int status) {
    const Line request = batches->request(stored_job(), place).value();
    batches->add_results("job", std::array{answered(request, status, "{}")});
  }

  [[nodiscard]] std::vector<std::int64_t> pending_places() const {
    std::vector<std::int64_t> places;
    for (const Line& line : batches->pending(stored_job(), 0, 10)) places.push_back(line.place);
    return places;
  }
};

TEST_F(ReopenedBatches, AFileComesBackByteForByte) {
  const std::string content("\xEF\xBB\xBF{}\r\n\n\0\xFF no end", 17);
  batches->add_file({.id = "f", .owner = "ann"}, content);
  reopen();
  std::string read;
  for (const Line& line : batches->lines("f", 0, SIZE_MAX)) read += line.text;
  EXPECT_EQ(read, content);
}

TEST_F(ReopenedBatches, AJobGoesOnWithTheRequestsThatHaveNoResult) {
  add_job();
  add_result(3, 200);
  reopen();
  EXPECT_EQ(batches->open_jobs().size(), 1);
  EXPECT_THAT(pending_places(), ElementsAre(1, 4));
}

TEST_F(ReopenedBatches, ARequestThatIsAnsweredTwiceKeepsItsFirstResult) {
  add_job();
  add_result(1, 200);
  reopen();
  add_result(1, 500);
  EXPECT_EQ(stored_job().completed, 1);
  EXPECT_EQ(stored_job().failed, 0);
}

TEST_F(ReopenedBatches, AnEndedJobHasOneResultForEachRequestAndTakesNoMore) {
  add_job();
  add_result(4, 400);
  add_result(1, 200);
  batches->end("job", Stage::expired, 50);
  reopen();
  add_result(3, 200);
  batches->cancel("job", 60);
  batches->end("job", Stage::completed, 70);
  const Job job = stored_job();
  EXPECT_EQ(job.stage, Stage::expired);
  EXPECT_EQ(job.ended_at, 50);
  EXPECT_EQ(job.completed, 1);
  EXPECT_EQ(job.failed, 2);
  EXPECT_THAT(outcomes_in(job.output_file), ElementsAre("a 200"));
  EXPECT_THAT(outcomes_in(job.error_file), ElementsAre("b batch_expired", "c 400"));
  EXPECT_THAT(batches->open_jobs(), IsEmpty());
}

TEST_F(ReopenedBatches, ADeletedFileIsHiddenAtOnceAndErasedWhenItsJobEnds) {
  add_job();
  batches->delete_file("in");
  reopen();
  EXPECT_FALSE(batches->file("in", "ann"));
  EXPECT_THAT(pending_places(), ElementsAre(1, 3, 4));
  batches->end("job", Stage::cancelled, 50);
  batches->sweep(50);
  EXPECT_EQ(batches->lines("in", 0, SIZE_MAX).size(), 0);
}

}  // namespace
}  // namespace tokenpace::gateway::batch
