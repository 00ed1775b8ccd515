#include <gmock/gmock.h>

#include <map>

#include "base/base64.h"
#include "support/simulated_gateway.h"

namespace tokenpace::simulated {
namespace {

// The target "first" is preferred while it works.
struct AudioSession : testing::Test {
  void open(const std::string& settings = "", Api api = Api::openai_speech) {
    gateway.emplace(std::vector<TargetSpec>{{"first", api, 2}, {"second", api}},
                    "targets = ['first', 'second']\n" + settings);
    gateway->upstreams.script_for = [this](const Sent& sent) {
      if (const auto script = next.extract(sent.target)) return script.mapped();
      if (contains(sent.request, "/chat/")) return streamed(sent.api(), {{"Hi"}});
      return Script{audio_head(), bytes(tone(100), 50ms), {}};
    };
  }

  Client& run(std::string path, std::string body, Headers headers = {}) {
    Client& client = gateway->post(std::move(path), std::move(body), std::move(headers));
    gateway->run_for(10s);
    return client;
  }
  Client& speak(std::string_view format = "pcm") {
    return run("/v1/audio/speech",
               fmt::format(R"({{"model":"chat","input":"Ça va","response_format":"{}"}})", format));
  }

  static Step audio_head(std::string type = "audio/pcm") {
    return {.kind = Step::Kind::head, .head = {.status = 200, .headers = {{"Content-Type", type}}}};
  }
  static std::string silence(std::size_t ms) {
    std::string bytes(48 * ms, '\0');
    return bytes;
  }
  static std::string tone(std::size_t ms) {
    std::string sound;
    for (std::size_t i = 0; i < 24 * ms; ++i) sound += i % 2 == 0 ? "\x01\x20" : "\x01\xE0";
    return sound;
  }
  static std::string audio_event(std::string_view sound) {
    return fmt::format("data: {{\"type\":\"speech.audio.delta\",\"audio\":\"{}\"}}\n\n",
                       to_base64(sound));
  }
  static std::string form(std::string_view model) {
    const std::string part = "--b\r\nContent-Disposition: form-data; name=";
    return (model.empty() ? "" : fmt::format("{}\"model\"\r\n\r\n{}\r\n", part, model)) + part +
           "\"file\"\r\n\r\nchat\r\n--b--\r\n";
  }

  const Headers form_type{{"Content-Type", "multipart/form-data; boundary=b"}};
  std::optional<Gateway> gateway;
  std::map<std::string, Script> next;  // by target, for one request
};

TEST_F(AudioSession, TimesSpeechToItsFirstSoundAndCountsItsStall) {
  open();
  next["first"] = {audio_head(), bytes(silence(40) + tone(60), 80ms), bytes(tone(100), 130ms), {}};
  const Client& client = speak();
  EXPECT_EQ(client.body, silence(40) + tone(160));
  const Record& record = client.records.at(0);
  EXPECT_EQ(record.api, "openai-speech");
  EXPECT_EQ(record.ttft_ms, 80);
  EXPECT_EQ(record.ttfo_ms, 120);
  EXPECT_EQ(record.stall_ms, 30);
  EXPECT_EQ(record.output_audio_ms, 200);
  EXPECT_EQ(record.input_characters, 5);
}

TEST_F(AudioSession, GivesOnlyTheFirstByteOfAFormatThatItDoesNotDecode) {
  open();
  for (const char* format : {"opus", "mulaw"}) {
    next["first"] = {
        audio_head("application/octet-stream"), bytes("Og", 80ms), bytes("gS" + tone(99), 5ms), {}};
    const Client& client = speak(format);
    const Record& record = client.records.at(0);
    EXPECT_TRUE(client.ended);
    EXPECT_EQ(record.status, Status::ok);
    EXPECT_EQ(record.untimed, true);
    EXPECT_EQ(record.ttft_ms, 80);
    EXPECT_EQ(record.ttfo_ms, std::nullopt);
    EXPECT_EQ(record.stall_ms, std::nullopt);
  }
}

TEST_F(AudioSession, FailsOverUntilTheFirstByteAndSendsNoHeartbeat) {
  open("first_token_timeout = '2s'");
  next["first"] = {audio_head()};
  next["first"].front().after = 1s;
  const Client& client = speak();
  EXPECT_EQ(client.body, tone(100));
  EXPECT_EQ(client.records.at(0).tried, "first: timeout");
  EXPECT_EQ(client.records.at(0).ttfo_ms, 2'050);
}

TEST_F(AudioSession, FailsOverFromAnErrorInPlaceOfSound) {
  open();
  next["first"] = http_error(200, 10ms);
  EXPECT_EQ(speak().body, tone(100));
}

TEST_F(AudioSession, HedgesOnlyBeforeTheFirstByte) {
  open("budget = 'ttfo=400ms'\nhedge = { max_spend = 0.5 }");
  for (int i = 0; i < 30; ++i) speak();
  next["first"] = {audio_head()};
  EXPECT_EQ(speak().records.at(0).hedged, true);
  for (int i = 0; i < 30; ++i) speak();
  next["first"] = {audio_head(), bytes(silence(1)), bytes(tone(100), 5s), {}};
  const Client& client = speak();
  EXPECT_EQ(client.records.at(0).attempts, 1);
  EXPECT_EQ(client.body, silence(1) + tone(100));
}

TEST_F(AudioSession, HangsUpOnSoundThatBreaksOff) {
  open();
  next["first"] = {audio_head(), bytes(tone(100)), {Step::Kind::close, 5ms}};
  const Client& bare = speak();
  EXPECT_TRUE(bare.hung_up);
  EXPECT_EQ(bare.body, tone(100));
  EXPECT_EQ(bare.records.at(0).attempts, 1);

  next["first"] = {head(200, true), bytes(audio_event(tone(100))), {}};
  const Client& in_events = speak();
  EXPECT_TRUE(in_events.hung_up);
  EXPECT_THAT(in_events.body, testing::HasSubstr("upstream_truncated"));
  EXPECT_EQ(in_events.records.at(0).status, Status::truncated);
}

TEST_F(AudioSession, PassesOnEventsThatItDoesNotKnow) {
  open("first_token_timeout = '1s'");
  const std::string event = "data: {\"b64\":\"AAAA\"}\n\n";
  next["first"] = {head(200, true), bytes(event, 10ms), bytes(event, 2s), {}};
  const Client& client = speak();
  EXPECT_TRUE(client.ended);
  EXPECT_EQ(client.body, event + event);
  EXPECT_EQ(client.records.at(0).untimed, true);
}

TEST_F(AudioSession, DoesNotCountASlowClientAsAStall) {
  open();
  next["first"] = {audio_head(), bytes(tone(100)), bytes(tone(100), 10ms), {}};
  Client& client = gateway->post("/v1/audio/speech", R"({"model":"chat","response_format":"pcm"})");
  client.stop_reading();
  gateway->run_for(5s);
  client.read_on();
  gateway->run_for(1s);
  EXPECT_EQ(client.records.at(0).status, Status::ok);
  EXPECT_EQ(client.records.at(0).stall_ms, std::nullopt);
}

TEST_F(AudioSession, KeepsTheForecastAndHealthOfSpeechApartFromChats) {
  open("", Api::openai_chat);
  for (int i = 0; i < 10; ++i) {
    gateway->send();
    speak();
  }
  EXPECT_NEAR(speak().records.at(0).predicted_ms.value(), 50, 1);
  for (int i = 0; i < 10; ++i) {
    next["first"] = http_error(i % 2 == 0 ? 500 : 405, 1ms);
    EXPECT_EQ(speak().records.at(0).target, "second");
  }
  next.clear();
  const Client& chat = gateway->send();
  gateway->run_for(1s);
  EXPECT_EQ(chat.records.at(0).target, "first");
  EXPECT_NEAR(chat.records.at(0).predicted_ms.value(), 100, 1);
}

TEST_F(AudioSession, GivesTheErrorOfTheTargetThatHasThePath) {
  open("", Api::openai_chat);
  next = {{"first", http_error(503, 1ms)}, {"second", http_error(404, 1ms)}};
  EXPECT_EQ(speak().status, 503);
}

TEST_F(AudioSession, DoesNotEjectATargetForLackingTranslations) {
  open("", Api::openai_transcriptions);
  for (int i = 0; i < 10; ++i) {
    next = {{"first", http_error(404, 1ms)}, {"second", http_error(404, 1ms)}};
    EXPECT_EQ(run("/v1/audio/translations", form("chat"), form_type).status, 404);
  }
  for (const auto& upstream : gateway->snapshot->upstreams)
    EXPECT_FALSE(upstream->state->health.seen_by(0, gateway->loop.now()).ejected);
}

TEST_F(AudioSession, SendsEachKindToItsOwnTargets) {
  gateway.emplace(std::vector<TargetSpec>{{"tts", Api::openai_speech, 2}, {"llm"}},
                  "targets = ['tts', 'llm']");
  gateway->upstreams.script_for = [](const Sent& /*sent*/) { return http_error(500, 1ms); };
  speak();
  gateway->send();
  gateway->run_for(1s);
  ASSERT_EQ(gateway->upstreams.sent.size(), 2);
  EXPECT_EQ(gateway->upstreams.sent[0].target, "tts");
  EXPECT_EQ(gateway->upstreams.sent[1].target, "llm");
}

TEST_F(AudioSession, GivesEachAttemptAFormWithItsTargetsModel) {
  open("", Api::openai_transcriptions);
  for (const char* named : {"chat", ""}) {
    gateway->upstreams.sent.clear();
    next = {{"first", http_error(500, 30ms)},
            {"second", {head(200, false), bytes(R"({"text":""})", 70ms), {}}}};
    const Record& record = run("/v1/audio/transcriptions", form(named), form_type).records.at(0);
    EXPECT_EQ(record.status, Status::ok) << "a recording may hold no words";
    EXPECT_EQ(record.ttfo_ms, 100);
    for (const Sent& sent : gateway->upstreams.sent)
      EXPECT_THAT(sent.request, testing::EndsWith("\r\n\r\n" + form("model")));
  }
}

TEST_F(AudioSession, LeavesSpeechAloneWhateverTechniquesItsRouteHas) {
  open("cache = {}\ncompress = {}\noutput_limit = {}\ninclude_usage = true\nbudget = 'total=1s'",
       Api::openai_chat);
  speak();
  EXPECT_EQ(speak().records.at(0).applied, std::nullopt);
  ASSERT_EQ(gateway->upstreams.sent.size(), 2);
  EXPECT_THAT(gateway->upstreams.sent.back().request,
              testing::EndsWith(R"({"model":"model","input":"Ça va","response_format":"pcm"})"));
}

}  // namespace
}  // namespace tokenpace::simulated
