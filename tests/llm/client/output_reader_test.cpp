// Replies that are not generated text, as a ReplyReader reads and times them.
#include "base/base64.h"
#include "llm/client/reply_reader.h"
#include "support/expect.h"
#include "support/wav.h"

namespace tokenpace::llm {
namespace {

struct OutputScript {
  Api api;
  std::string content_type = "application/json";
  std::optional<std::size_t> items;
  Target target;
  std::size_t step = 5;  // the bytes in each read

  struct Read {
    Record record;
    ReplyContent content;
  };
  // Each part comes at its time, in milliseconds from the start.
  [[nodiscard]] Read read(const std::vector<std::pair<double, std::string>>& parts) const {
    const Instant start{1s};
    ReplyReader reader({.api = api, .keep_text = true, .target = &target, .items = items});
    reader.read_head(200, {{"Content-Type", content_type}});
    for (const auto& [ms, bytes] : parts) {
      for (std::size_t at = 0; at == 0 || at < bytes.size(); at += step)
        reader.read_body(std::string_view(bytes).substr(at, step),
                         Arrival::exactly(start + from_ms(ms)));
    }
    reader.read_end();
    Read found{.content = reader.content()};
    reader.fill(found.record, {.start = start});
    return found;
  }
  [[nodiscard]] Read whole(const std::string& body) const { return read({{40, body}}); }
  [[nodiscard]] std::string error(const std::string& body) const {
    return whole(body).record.error.value_or("none");
  }
};

TEST(EmbeddingsReply, IsTimedToItsLastByteAndGivesItsFirstVector) {
  const OutputScript script{.api = Api::openai_embeddings, .items = 2};
  const auto [record, content] =
      script.read({{10, R"({"model":"a \"embedding\": [1]","data":[{"embedding" : [ -0.5,1e-3]},)"},
                   {30, R"({"embedding":[2,3]}],"usage":{"prompt_tokens":9}})"}});
  EXPECT_EQ(std::tuple(record.status, record.ttft_ms, record.ttfo_ms, record.total_ms),
            std::tuple(Status::ok, 30, 30, 30));
  EXPECT_EQ(std::tuple(record.input_tokens, record.output_tokens, record.batch_size),
            std::tuple(9, 0, 2));
  EXPECT_EQ(record.model, R"(a "embedding": [1])");
  EXPECT_EQ(content.embedding, "[-0.5,1e-3]");
  EXPECT_EQ(script.whole(R"({"data":[{"embedding":"AACAPwAAAMA="},{"embedding":"AAAA"}]})")
                .content.embedding,
            "[1,-2]");
}

TEST(EmbeddingsReply, FailsWithoutAVectorForEachText) {
  const OutputScript script{.api = Api::openai_embeddings, .items = 2};
  for (const char* second : {"[]", "null", "[null]", R"("")", "[[1]]"}) {
    EXPECT_THAT(
        script.error(R"({"data":[{"embedding":[1]},{"embedding":)" + std::string(second) + "}]}"),
        HasSubstr(second[1] == '[' ? "no vectors" : "holds 1 vector for 2 texts"));
  }
  for (const char* body : {"", R"({"data":[]})", "<html>", R"({"data":[{"embedding":[1,)"})
    EXPECT_EQ(script.error(body), "the reply holds no vectors");
  EXPECT_EQ(script.error(R"({"error":{"message":"no"}})"), "no");
  EXPECT_THAT(script.error(R"({"data":[{"embedding":[1,"x"]},{"embedding":[1]}]})"),
              HasSubstr("not all numbers"));
}

TEST(EmbeddingsReply, MayBeLargerThanWhatIsHeldOfAReply) {
  std::string item = R"({"embedding":[)";
  for (int i = 0; i < 100'000; ++i) item += "0.123456789,";
  item += "1]}";
  const std::vector<std::string> items(8, item);
  const OutputScript script{.api = Api::openai_embeddings, .items = 8, .step = 65'536};
  ASSERT_GT(item.size() * items.size(), ReplyReader::max_event_bytes);
  EXPECT_EQ(script.error(R"({"data":[)" + join(items, ",") + "]}"), "none");
}

TEST(RerankReply, GivesTheBestFirstInEachShape) {
  const OutputScript script{.api = Api::rerank, .items = 2};
  for (const char* body :
       {R"({"results":[{"index":0,"relevance_score":-9.5},{"index":1,"relevance_score":-2}]})",
        R"([{"index":1,"score":0.9},{"index":0,"score":0}])"})
    EXPECT_THAT(script.whole(body).content.ranking, ElementsAre(1, 0));
}

TEST(RerankReply, FailsWithoutAScoreForEachDocumentThatWasAskedFor) {
  OutputScript script{.api = Api::rerank, .items = 2};
  EXPECT_EQ(script.error(R"({"results":[]})"), "the reply holds no scores");
  EXPECT_EQ(script.error(R"([{"index":1,"score":1}])"), "the reply holds 1 score for 2 documents");
  for (const char* body :
       {R"([{"index":1,"score":1},{"index":1,"score":1}])", R"([{"index":2,"score":1}])"})
    EXPECT_THAT(script.error(body), HasSubstr("twice, or one that was not sent"));
  script.target.extra_body = {{"top_n", "1"}};
  EXPECT_EQ(script.error(R"([{"index":1,"score":1}])"), "none");
}

TEST(TranscriptReply, IsOutputOnlyWhenItIsFinal) {
  const OutputScript script{.api = Api::openai_transcriptions, .content_type = "text/event-stream"};
  const std::string delta = "data: {\"type\":\"transcript.text.delta\",\"delta\":\"Hel\"}\n\n";
  const auto [record, content] = script.read(
      {{10, delta},
       {50, R"(data: {"type":"transcript.text.done","text":"Hello.","usage":{"input_tokens":9,)"
            R"("output_tokens":2,"input_token_details":{"audio_tokens":7}}})"
            "\n\n"}});
  EXPECT_EQ(std::tuple(record.status, record.ttft_ms, record.ttfo_ms, content.text),
            std::tuple(Status::ok, 10, 50, "Hello."));
  EXPECT_EQ(record.billing.input_audio_tokens, 7);
  const Record cut = script.whole(delta).record;
  EXPECT_EQ(cut.status, Status::truncated);
  EXPECT_EQ(cut.ttfo_ms, std::nullopt);

  const auto as_chat = script.read(
      {{10, "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n"},
       {20, "data: {\"choices\":[{\"delta\":{\"content\":\" you\"}}]}\n\ndata: [DONE]\n\n"}});
  EXPECT_EQ(std::tuple(as_chat.record.ttfo_ms, as_chat.content.text), std::tuple(20, "Hi you"));
}

TEST(TranscriptReply, MustHoldWords) {
  OutputScript script{.api = Api::openai_transcriptions};
  EXPECT_EQ(script.whole(R"({"text":" Hi","usage":{"seconds":2}})").record.input_audio_ms, 2'000);
  EXPECT_EQ(script.error(R"({"text":" "})"), "the transcript is empty");
  for (const char* body : {"{}", "OK"})
    EXPECT_EQ(script.error(body), "the reply holds no transcript");
  script.target.extra_body = {{"response_format", R"("text")"}};
  EXPECT_EQ(script.whole("OK\n").content.text, "OK");
}

TEST(SpeechReply, IsTimedAsAPlayerWouldPlayItAtItsOwnRate) {
  const Wav wav{.rate = 16'000, .length = 0xFFFF'FFFF};
  const std::string header = wav.file(0, 0, 0);
  const std::string first = wav.samples(40, 60, 0);
  const std::string second = wav.samples(0, 100, 0);
  const auto event = [](const std::string& bytes) {
    return R"(data: {"type":"speech.audio.delta","audio":")" + to_base64(bytes) + "\"}\n\n";
  };
  const auto speech = [](const char* type) { return OutputScript{Api::openai_speech, type}; };
  OutputScript told = speech("audio/pcm");
  told.target.sample_rate = 16'000;
  for (const auto& [record, content] :
       {speech("audio/wav").read({{5, header}, {100, first}, {230, second}}),
        speech("audio/pcm; rate=16000").read({{100, first}, {230, second}}),
        told.read({{100, first}, {230, second}}),
        speech("text/event-stream")
            .read({{5, event(header)},
                   {100, event(first)},
                   {230, event(second)},
                   {300, "data: {\"type\":\"speech.audio.done\"}\n\n"}})}) {
    EXPECT_EQ(std::tuple(record.status, record.ttft_ms, record.total_ms),
              std::tuple(Status::ok, 100, 230));
    EXPECT_NEAR(record.ttfo_ms.value_or(0), 140, 0.2);
    EXPECT_NEAR(record.leading_silence_ms.value_or(0), 40, 0.2);
    EXPECT_NEAR(record.stall_ms.value_or(0), 30, 0.01);
    EXPECT_NEAR(record.output_audio_ms.value_or(0), 200, 0.01);
  }
}

TEST(SpeechReply, FailsWhereItIsSilentOrCannotBeTimed) {
  const auto error = [](const char* type, const std::string& body) {
    return OutputScript{Api::openai_speech, type}.error(body);
  };
  const std::string raw = Wav().samples(0, 100, 0);
  EXPECT_EQ(error("audio/wav", Wav().file(200, 0, 0)), "the speech is silent");
  EXPECT_EQ(error("audio/wav", ""), "the reply holds no audio");
  EXPECT_EQ(error("application/json", R"({"error":"no voice"})"), "no voice");
  EXPECT_THAT(error("audio/pcm", raw), HasSubstr("unknown rate"));
  EXPECT_THAT(error("audio/mpeg", raw), HasSubstr("is mp3"));
  EXPECT_THAT(error("audio/pcm;rate=24000", "OggS" + raw), HasSubstr("is ogg"));
  EXPECT_THAT(error("audio/pcm;rate=24000", "Internal Server Error"), HasSubstr("is text"));
}

TEST(ServiceReply, GivesWhatItsPointerNames) {
  const auto script = [](const char* pointer) {
    return OutputScript{.api = Api::http, .target = {.service = HttpService{.output = pointer}}};
  };
  const std::string body = R"({"a/b":"x","hits":[{"text":"one"},{"text":"two"}],"none":[]})";
  EXPECT_EQ(script("/a~1b").whole(body).content.text, "x");
  EXPECT_EQ(script("/hits/1/text").whole(body).content.text, "two");
  EXPECT_THAT(script("/hits/*/text").whole(body).content.documents, ElementsAre("one", "two"));
  EXPECT_THAT(script("/hits").whole(body).content.documents, Contains(R"({"text":"one"})"));
  EXPECT_EQ(script("/none/*/text").error(body), "none");
  EXPECT_EQ(script("/hits/*/title").error(body), "the reply has nothing at /hits/*/title");
  EXPECT_EQ(script("").whole("plain").content.text, "plain");
  const Record bodiless = script("").whole("").record;
  EXPECT_EQ(std::tuple(bodiless.status, bodiless.ttfo_ms), std::tuple(Status::ok, 40));
}

}  // namespace
}  // namespace tokenpace::llm
