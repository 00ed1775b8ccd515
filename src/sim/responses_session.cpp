// OpenAI's Responses API over a WebSocket, where a response can continue an earlier one.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/json_span.h"
#include "sim/socket_session.h"
#include "sim/wire.h"
#include "sim/words.h"

namespace tokenpace::sim {
namespace {

// A list of items, less its brackets.
void append_items(std::string& items, std::string_view more) {
  items.append(items.empty() ? "" : ",").append(more);
}

class ResponsesSession final : public SocketSession {
 public:
  explicit ResponsesSession(const Upgrade& upgrade) : SocketSession(upgrade, false) {}

 private:
  static constexpr std::size_t most_lanes = 32, most_waiting = 64;

  struct Lane {
    std::deque<std::pair<std::string, Instant>> waiting;
    std::string last_id;  // of its last response, once that is complete
    std::string items;    // that response's input and output
  };

  void refuse(const std::string& lane, const Refusal& refusal) {
    std::string out;
    JsonWriter json(out);
    json.begin_object().text("type", "error").field("status", std::int64_t{refusal.status});
    if (!lane.empty()) json.text("stream_id", lane);
    write_openai_refusal(json, refusal);
    json.end_object();
    say(std::move(out));
  }

  void receive(std::string_view message) override {
    const Json event = parse_request(message);
    const std::string name(event["stream_id"].text());
    if (event["type"].text() != "response.create") {
      refuse(name, invalid("The message must be a JSON object whose 'type' is response.create."));
    } else if (lanes_.contains(name) ? lanes_[name].waiting.size() == most_waiting
                                     : lanes_.size() == most_lanes) {
      refuse(name, {429, "rate_limit_exceeded", "This connection has too many responses."});
    } else {
      lanes_[name].waiting.emplace_back(message, arrival_.at);
      run(name, arrival_.at);
    }
  }

  void run(const std::string& name, Instant at) {
    for (auto& waiting = lanes_[name].waiting; !waiting.empty() && !is_replying(name);
         waiting.pop_front()) {
      const auto& [message, received_at] = waiting.front();
      if (const auto refused = create(name, message, std::max(at, received_at)))
        refuse(name, *refused);
    }
  }

  std::optional<Refusal> create(const std::string& name, std::string_view message, Instant at) {
    const JsonObject request = scan_object(message);
    std::string items;
    if (const std::string previous = request["previous_response_id"].text(); !previous.empty()) {
      const auto found = std::ranges::find_if(
          lanes_, [&](const auto& entry) { return entry.second.last_id == previous; });
      if (found == lanes_.end())
        return Refusal{400, "previous_response_not_found", "That response was not found."};
      items = found->second.items;
    }
    const JsonSpan input = request["input"];
    if (input.is_string())
      append_items(items, fmt::format(R"({{"role":"user","content":{}}})", input.raw()));
    for (const JsonSpan item : input.items()) append_items(items, item.raw());

    const std::array<BodyField, 2> changes{{{"input", "[" + items + "]"}, {"stream", "true"}}};
    auto read = read_job({&responses_socket_wire}, with_members(request, changes), settings_,
                         backend_.draw_faults().less_refusals());
    if (const auto* refusal = std::get_if<Refusal>(&read)) return *refusal;
    Job& job = std::get<Job>(read);
    job.id = backend_.new_id();
    job.lane = name;
    if (request["generate"].is_false()) job.output_tokens = job.reasoning_tokens = 0;
    if (auto refused = start_reply(std::move(job), at)) return refused;
    lanes_[name].last_id.clear();
    lanes_[name].items = std::move(items);
    return std::nullopt;
  }

  void reply_ended(const std::string& name, const Job& job) override {
    Lane& lane = lanes_[name];
    if (!job.faults.ends_in_error()) lane.last_id = job.id;
    if (const std::int64_t answer = job.output_tokens - job.reasoning_tokens; answer > 0) {
      append_items(lane.items, fmt::format(R"({{"role":"assistant","content":"{}"}})",
                                           made_up_text(answer, settings_.sentence_tokens)));
    }
    run(name, now() - settings_.round_trip);
  }

  std::map<std::string, Lane> lanes_;
};

}  // namespace

std::unique_ptr<net::Session> open_responses(const SocketSession::Upgrade& upgrade) {
  return std::make_unique<ResponsesSession>(upgrade);
}

}  // namespace tokenpace::sim
