#include "llm/client/realtime_call.h"

#include <algorithm>
#include <utility>

#include "base/units.h"
#include "llm/client/http_call.h"
#include "llm/client/turn_reader.h"
#include "model/stage.h"
#include "net/websocket.h"

namespace tokenpace::llm {
namespace {

constexpr Duration wait_for_usage = 250ms;
constexpr std::size_t longest_turn_error = 500;

// What one thread's sessions with a target share.
struct Endpoint {
  RealtimeSettings settings;
  net::Loop& loop;
  net::Route route;
  net::Resolver resolver{loop, route.first_hop().host, route.first_hop().port_or_default()};
  const realtime::Protocol& protocol = realtime::protocol_of(settings.target.api);
  std::string path = protocol.path(settings.target);
};

// A caller who found no free line waited that much longer for the answer.
void add_cap_wait(Record& record, double ms) {
  record.cap_wait_ms = ms;
  for (const auto figure : {&Record::ttft_ms, &Record::ttfo_ms, &Record::total_ms}) {
    if (record.*figure) record.*figure = to_millionths(*(record.*figure) + ms);
  }
  if (!record.stages) return;
  std::vector<Stage> stages = parse_stages(*record.stages);
  for (Stage& stage : stages) stage.start_ms = to_millionths(stage.start_ms + ms);
  stages.insert(stages.begin(), {.kind = Stage::Kind::span, .name = "concurrency cap", .ms = ms});
  record.stages = stages_text(stages);
}

class RealtimeCall final : public Call, net::WebSocket::Listener {
 public:
  RealtimeCall(Endpoint& endpoint, const CallSettings& settings, Callback on_done)
      : Call(settings, std::move(on_done)),
        endpoint_(endpoint),
        target_(endpoint.settings.target),
        protocol_(endpoint.protocol),
        chunk_timer_(endpoint.loop, [this] { send_chunk(); }),
        deadline_timer_(endpoint.loop, [this] { check_time(); }) {}
  ~RealtimeCall() override { hang_up(); }
  RealtimeCall(const RealtimeCall&) = delete;
  RealtimeCall& operator=(const RealtimeCall&) = delete;

  void start(std::string /*request*/, const Start& start) override {
    start_ = start;
    turn_ = {.active = true, .began = now()};
    turn_.heard_at = turn_.began;
    if (start.step == 0) open_session();
    reader_.next_turn();
    if (start.keep_text) reader_.keep_text();
    if (start.step > 0) {
      turn_.connection = {.connected = true, .reused = true};
      if (socket_) begin_turn();
    }
    set_deadline();
    report_progress();
  }

  void cancel() override {
    if (turn_.active) finish(Cut{Status::cancelled, "stopped before the reply ended"}, now());
  }

  [[nodiscard]] bool active() const override { return turn_.active; }

  [[nodiscard]] CallProgress progress() const override {
    const bool heard = reader_.playback().first_sound().has_value();
    return {.sent_at = waiting_from(),
            .last_token_at = heard ? reader_.last_sound_at() : std::nullopt,
            .any_output = heard,
            .over = !turn_.active || reader_.concluded()};
  }

 private:
  struct Turn {
    bool active = false;
    Instant began, heard_at;
    net::SendTimes connection;
    std::optional<Microphone> microphone;
    std::optional<Instant> input_ended;  // when it was due to
    Duration text_slack{};
    bool sending = false, relaxed = false;
    std::optional<Instant> concluded_at;
    std::optional<ReplyReader> refusal;  // of the upgrade
  };

  [[nodiscard]] Instant waiting_from() const { return turn_.input_ended.value_or(turn_.began); }
  [[nodiscard]] bool is_manual() const {
    return target_.turn_detection == realtime::manual_detection;
  }
  [[nodiscard]] bool turn_was_ended() const {
    return reader_.turn_end() || reader_.response_began();
  }
  [[nodiscard]] Duration silence_limit() const {
    return most_silence + from_ms(target_.turn_silence_ms.value_or(0));
  }

  void report_progress() const {
    if (settings_.on_progress) settings_.on_progress(progress());
  }

  void open_session() {
    hang_up();
    reader_ = TurnReader(target_.api);
    session_audio_ = {};
    session_id_.clear();
    if (settings_.key_command) key_ = settings_.key_command->key();
    Headers headers = request_headers(target_);
    if (key_) set_header(headers, key_->header);
    socket_ = std::make_unique<net::WebSocket>(
        endpoint_.loop, endpoint_.route, endpoint_.resolver, endpoint_.path, std::move(headers),
        static_cast<Listener&>(*this),
        net::WebSocketLimits{.max_message_bytes = TurnReader::max_message_bytes});
  }

  void hang_up() {
    if (socket_ && socket_->is_open()) socket_->close();
    if (socket_) net::WebSocket::discard(std::move(socket_));
  }

  void send_setup() { socket_->send(protocol_.setup(target_, *start_.input, reader_.session())); }

  void on_open(const net::WebSocket::Opened& opened) override {
    turn_.connection = {.at = opened.asked_at, .connected = true, .setup = opened.setup};
    session_id_ = find_header(opened.headers, "x-request-id");
    if (!protocol_.greets) send_setup();
  }

  void begin_turn() {
    const Chat& chat = *start_.input;
    if (!chat.speech) {
      socket_->set_attention(net::Attention::urgent);
      for (const std::string& message : protocol_.say(chat.messages.back().text))
        socket_->queue(message);
      const Instant at = socket_->flush();
      turn_.text_slack = now() - at;
      turn_.input_ended = at;
      reader_.speech_sent(at, session_audio_);
      return;
    }
    // Encoding may take a while the first time, and the microphone opens after it.
    auto speech = endpoint_.settings.speech->get(chat.speech, target_.api, reader_.session().input);
    turn_.input_ended = turn_.microphone.emplace(std::move(speech), now()).speech_ends_at();
    if (is_manual()) {
      for (const std::string_view message : protocol_.turn_opening) socket_->queue(message);
    }
    await_chunk();
  }

  // Silence stops once the server has ended the turn, and resumes if that proves to have been at a
  // pause.
  void await_chunk() {
    const Microphone& microphone = *turn_.microphone;
    const Duration silence = microphone.sent_length() - microphone.speech_length();
    turn_.sending =
        silence < 0s || (!is_manual() && !turn_was_ended() && silence < silence_limit());
    if (turn_.sending) {
      chunk_timer_.set(microphone.next_due());
    } else {
      chunk_timer_.cancel();
    }
  }

  void send_chunk() {
    Microphone& microphone = *turn_.microphone;
    const bool ends_speech = microphone.next_ends_speech();
    socket_->queue(microphone.next_message());
    if (ends_speech) socket_->set_attention(net::Attention::urgent);
    if (ends_speech && is_manual()) {
      for (const std::string_view message : protocol_.turn_closing) socket_->queue(message);
    }
    const Instant at = socket_->flush();
    microphone.sent(at, now());
    if (ends_speech) reader_.speech_sent(at, session_audio_ + microphone.speech_length());
    await_chunk();
  }

  void session_is_ready(Instant at) {
    if (reader_.session().input.rate == 0) {
      finish(Cut{Status::protocol_error, "the session's input is neither 16-bit PCM nor G.711"},
             at);
      return;
    }
    // The upgrade and the session's set-up count as connecting.
    std::optional<Duration>& connect = turn_.connection.setup.connect;
    connect = connect.value_or(0s) + std::max(at - turn_.connection.at, Duration{});
    begin_turn();
    set_deadline();
    report_progress();
  }

  void on_message(const net::WebSocket::Message& message) override {
    const realtime::ServerEvent& event =
        reader_.read(message.data, message.arrival, message.more_followed);
    if (!turn_.active) return;
    turn_.heard_at = message.arrival.at;
    if (reader_.concluded()) {
      conclude(message.arrival.at);
    } else if (!turn_.input_ended) {
      if (event.greeting) send_setup();
      if (event.ready) session_is_ready(message.arrival.at);
    } else {
      if (turn_.microphone && turn_.sending == turn_was_ended()) await_chunk();
      if (const bool heard = reader_.playback().first_sound().has_value(); heard != turn_.relaxed) {
        turn_.relaxed = heard;
        socket_->set_attention(heard ? net::Attention::timed : net::Attention::urgent);
      }
      report_progress();
    }
  }

  void conclude(Instant at) {
    const ReplyFacts& facts = reader_.facts();
    if (!protocol_.usage_may_follow || facts.input_tokens || facts.error || !facts.end_marker) {
      finish(std::nullopt, turn_.concluded_at.value_or(at));
    } else if (!turn_.concluded_at) {
      turn_.concluded_at = at;
      deadline_timer_.set(at + wait_for_usage);
    }
  }

  void on_closed(const net::WebSocket::Closed& closed) override {
    using Cause = net::WebSocket::Closed::Cause;
    net::WebSocket::discard(std::move(socket_));
    if (!turn_.active) return;
    if (!turn_.connection.connected) turn_.connection.setup = closed.setup;
    Cut cut{turn_.connection.connected ? Status::truncated : Status::connect_error, closed.reason};
    if (closed.cause == Cause::malformed) cut.status = Status::protocol_error;
    if (closed.cause == Cause::by_peer) reader_.read_close(closed.code, closed.reason);
    if (closed.cause == Cause::by_peer || cut.message.empty())
      cut.message = "the server closed the session before the response ended";
    if (closed.cause == Cause::refused && closed.refusal.status / 100 == 2) {
      cut = {Status::protocol_error, "the server answered with a page, and not with a WebSocket"};
    } else if (closed.cause == Cause::refused) {
      turn_.connection.connected = true;
      ReplyReader& refusal = turn_.refusal.emplace();
      refusal.read_head(closed.refusal.status, closed.refusal.headers);
      refusal.read_body(closed.refusal.body, closed.arrival);
    }
    finish(std::move(cut), turn_.concluded_at.value_or(now()));
  }

  struct Deadline {
    Instant at;
    Cut cut;
  };
  [[nodiscard]] Deadline next_deadline() const {
    if (!socket_) return {{}, {Status::truncated, "the server closed the session between turns"}};
    const auto within = [&](Instant from, Duration limit) {
      const char* what = turn_.input_ended ? "" : "the session was not set up ";
      return Deadline{from + limit, {Status::timeout, what + ("within " + format_duration(limit))}};
    };
    const Duration queued = turn_.began - start_.waiting_since.value_or(turn_.began);
    Deadline first = within(waiting_from() - queued, settings_.timeout);
    const auto consider = [&](Deadline other) {
      if (other.at < first.at) first = std::move(other);
    };
    if (const auto& silence = settings_.silence_timeout)
      consider(within(std::max(turn_.heard_at, waiting_from()), *silence));
    if (turn_.microphone && !is_manual() && !turn_was_ended() && !endpoint_.settings.patient)
      consider(within(waiting_from(), silence_limit()));
    return first;
  }

  void set_deadline() { deadline_timer_.set(next_deadline().at); }

  void check_time() {
    const Instant at = now();
    if (turn_.concluded_at) {
      finish(std::nullopt, *turn_.concluded_at);
    } else if (Deadline deadline = next_deadline(); at >= deadline.at) {
      finish(std::move(deadline.cut), at);
    } else {
      deadline_timer_.set(deadline.at);
    }
  }

  [[nodiscard]] Microphone::Lag own_lag(Instant ended_at) const {
    if (!turn_.microphone) return {.doubt = turn_.text_slack};
    const Microphone& microphone = *turn_.microphone;
    const auto& end = reader_.turn_end();
    if (!end) return microphone.lag(reader_.response_began().value_or(ended_at), std::nullopt);
    // Some servers give the place at which speech stopped, and not that at which they knew it.
    std::optional<Duration> heard;
    if (end->audio_ms) heard = from_ms(*end->audio_ms) - session_audio_;
    const Duration silence = from_ms(reader_.session().silence_ms.value_or(500));
    if (heard < microphone.speech_length() + (silence / 2)) heard.reset();
    return microphone.lag(end->at, heard);
  }

  // As where the recording ends in a sound that is no speech, which would make the wait look short.
  [[nodiscard]] bool heard_an_earlier_end() const {
    const auto& end = reader_.turn_end();
    const std::optional<double> silence_ms = reader_.session().silence_ms;
    return turn_.microphone && !is_manual() && end && silence_ms &&
           to_ms(end->at - waiting_from()) < *silence_ms - to_ms(detectors_differ_by);
  }

  void fill(Outcome& outcome, std::optional<Cut> cut) const {
    Record& record = outcome.record;
    const Microphone::Lag lag = own_lag(outcome.ended_at);
    const Instant from = std::min(waiting_from() + lag.certain, outcome.ended_at);
    std::vector<std::string> secrets = key_ ? key_->secrets : std::vector<std::string>();
    std::ranges::copy(settings_.secrets, std::back_inserter(secrets));
    const ReplyReader::Context context{.start = from,
                                       .start_slack = lag.doubt,
                                       .cut = std::move(cut),
                                       .secrets = secrets,
                                       .max_message_bytes = longest_turn_error};
    fill_connection(record, turn_.connection);
    if (turn_.microphone) record.input_audio_ms = to_ms(turn_.microphone->sent_length());
    record.duration_ms = to_ms(outcome.ended_at - from);
    outcome.quota =
        turn_.refusal ? turn_.refusal->fill(record, context) : reader_.fill(record, context);
    if (!record.response_id && !session_id_.empty())
      record.response_id = printable(redact(session_id_, secrets), longest_turn_error);

    // Ending with the last sound leaves `duration_ms` less `total_ms` as the time before the wait.
    const Instant began = start_.waiting_since.value_or(turn_.began);
    const bool whole = record.status == Status::ok && record.total_ms;
    record.duration_ms =
        to_ms((whole ? from + from_ms(*record.total_ms) : outcome.ended_at) - began);
    record.scheduled_at = settings_.epoch.date(start_.scheduled_at);
    record.started_at = settings_.epoch.date(began);
    record.send_lag_ms = to_ms(std::max(began - start_.scheduled_at, Duration{}) + lag.certain);
    if (record.status == Status::ok && heard_an_earlier_end()) {
      record.untimed = true;
      record.ttft_ms = record.ttfo_ms = record.total_ms = std::nullopt;
      record.stages.reset();
    }
    if (start_.waiting_since) add_cap_wait(record, to_ms(turn_.began - began));
  }

  void finish(std::optional<Cut> cut, Instant ended_at) {
    turn_.active = false;
    chunk_timer_.cancel();
    deadline_timer_.cancel();
    report_progress();
    if (socket_) turn_.connection.round_trip = socket_->round_trip();
    ended_at = std::max(ended_at, turn_.began);
    Outcome outcome{.replied_at = ended_at, .ended_at = ended_at, .text = reader_.text()};
    fill(outcome, std::move(cut));
    const Record& record = outcome.record;
    outcome.reasoned = record.reasoning_tokens > 0;
    if (key_ && record.http_status == 401) settings_.key_command->note_refused(*key_);
    if (turn_.microphone) session_audio_ += turn_.microphone->sent_length();

    if (socket_ && record.status == Status::ok && start_.step + 1 < start_.steps) {
      // The caller hears the reply out before speaking again.
      const audio::Playback& reply = reader_.playback();
      outcome.ended_at = std::max(ended_at, reply.first_sound().value_or(ended_at) + reply.stall() +
                                                reply.length() - reply.leading_silence());
      socket_->set_attention(net::Attention::idle);
    } else {
      hang_up();
    }
    on_done_(std::move(outcome));
  }

  Endpoint& endpoint_;
  const Target& target_;
  const realtime::Protocol& protocol_;
  net::Timer chunk_timer_, deadline_timer_;
  std::unique_ptr<net::WebSocket> socket_;
  TurnReader reader_;
  std::string session_id_;    // for an API whose responses have none of their own
  Duration session_audio_{};  // sent in its earlier turns
  std::shared_ptr<const ApiKey> key_;
  Start start_;
  Turn turn_;
};

class RealtimeClient final : public Client {
 public:
  RealtimeClient(RealtimeSettings settings, net::Loop& loop, const net::Route& route)
      : endpoint_{std::move(settings), loop, route} {}

  // A session belongs to one caller, so none is opened ahead.
  void warm_up(std::function<void()> on_ready) override { on_ready(); }
  std::unique_ptr<Call> new_call(const CallSettings& settings, Call::Callback on_done) override {
    return std::make_unique<RealtimeCall>(endpoint_, settings, std::move(on_done));
  }

 private:
  Endpoint endpoint_;
};

}  // namespace

std::unique_ptr<Client> make_realtime_client(RealtimeSettings settings, net::Loop& loop,
                                             const net::Route& route) {
  return std::make_unique<RealtimeClient>(std::move(settings), loop, route);
}

}  // namespace tokenpace::llm
