#include "gateway/proxy/call_cost.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "gateway/proxy/outbound.h"

namespace tokenpace::gateway {
namespace {

// Guesses, on the high side, for what only a reply can tell.
constexpr double usual_most_tokens = 4'096, tokens_in_a_spoken_turn = 1'000;
constexpr double ms_in_a_spoken_turn = 60'000, ms_for_a_character = 80;
constexpr double tokens_for_a_character = 2, ms_for_a_compressed_byte = 0.25;

bool is_realtime(const RequestContext& context) {
  return context.operation() == Operation::realtime;
}

double output_tokens_of(const RequestContext& context, double most) {
  if (is_realtime(context)) return tokens_in_a_spoken_turn;
  if (!context.generates())
    return tokens_for_a_character * static_cast<double>(context.input.characters.value_or(0));
  return std::min(context.route_request.output_cap.value_or(usual_most_tokens), most);
}

double audio_ms_of(const RequestContext& context) {
  if (is_realtime(context)) return ms_in_a_spoken_turn;
  if (context.operation() == Operation::transcription)
    return context.input.audio_ms.value_or(ms_for_a_compressed_byte *
                                           static_cast<double>(context.survey.bytes));
  return ms_for_a_character * static_cast<double>(context.input.characters.value_or(0));
}

Tokens tokens_of(const RequestContext& context, double most_output) {
  Tokens tokens{.input = std::max<std::int64_t>(std::llround(context.route_request.tokens), 1),
                .output = std::llround(output_tokens_of(context, most_output)),
                .characters = context.input.characters.value_or(0),
                .audio_ms = audio_ms_of(context)};
  if (is_realtime(context)) tokens.output_audio = tokens.output;
  return tokens;
}

// A model writes whether or not its tokens are sent: while it reasons, or all of a whole reply.
std::int64_t unseen_tokens(const RequestContext& context, const Record& record, double most) {
  constexpr double tokens_a_second = 200, ms_to_read_a_prompt = 1'000;
  if (!context.stream && record.status == Status::ok)
    return record.output_tokens ? 0 : std::llround(most);
  const double silent_ms = record.ttft_ms.value_or(record.duration_ms.value_or(0)) -
                           (context.stream ? ms_to_read_a_prompt : 0);
  return std::llround(std::clamp(silent_ms / 1e3 * tokens_a_second, 0.0, most));
}

bool may_be_billed(const Record& record) {
  if (record.status == Status::ok || record.ttft_ms) return true;
  return record.http_status.value_or(200) < 400 &&
         (record.status == Status::cancelled || record.status == Status::timeout);
}

}  // namespace

const Price* price_of(const Upstream& upstream, const RequestContext& context) {
  const Target& target = upstream.target;
  const bool applies =
      context.generates() || (target.model ? model_for(context, upstream) == *target.model
                                           : context.is_call() && !context.route_request.in_order);
  return applies && target.price ? &*target.price : nullptr;
}

std::optional<Problem> estimate_cost(RequestContext& context, const Key* key) {
  context.route_request.cost = {};
  if (key == nullptr || !key->settings.spend.any()) return std::nullopt;
  // Its usage comes only to whoever fetches it later.
  if (context.generates() && context.body["background"].is_true()) return no_price();
  constexpr double longest_output = 1e7, most_choices = 128;
  Tokens tokens = tokens_of(context, longest_output);
  const std::optional<double> choices = parse_as<double>(context.body["n"].raw());
  if (choices > 1) tokens.output *= std::llround(std::min(*choices, most_choices));
  if (context.generates() && llm::asks_for_sound(context.dialect, context.body))
    tokens.output_audio = tokens.output;

  routing::RouteRequest& route_request = context.route_request;
  std::optional<double> least;
  double most = 0;
  for (std::size_t i = 0; i < context.route->upstreams.size(); ++i) {
    const Price* price = price_of(*context.route->upstreams[i], context);
    if (price == nullptr || !covers(*price, tokens)) route_request.allowed &= ~routing::bit(i);
    if (price == nullptr || (route_request.allowed & routing::bit(i)) == 0) continue;
    const double input = plain_cost(*price, {.input = tokens.input});
    least = std::min(least.value_or(input), input);
    most = std::max(most, highest_cost(*price, tokens));
  }
  if (!least) return no_price();
  route_request.cost = {.limits = key->settings.spend,
                        .at = wall_now(),
                        .least_usd = *least,
                        .most_usd = most,
                        .bounded = context.generates() ? route_request.output_cap.has_value()
                                                       : !is_realtime(context)};
  return std::nullopt;
}

double charge_for(const RequestContext& context, const Upstream& upstream, const Record& record) {
  const Price* price = price_of(upstream, context);
  if (record.cost_usd || price == nullptr || !may_be_billed(record))
    return record.cost_usd.value_or(0);
  Tokens tokens = tokens_of(context, usual_most_tokens);
  tokens.input = record.input_tokens.value_or(tokens.input);
  if (context.generates()) {
    const bool counted = record.output_tokens && !record.tokens_estimated;
    tokens.output =
        record.output_tokens.value_or(0) +
        (counted ? 0 : unseen_tokens(context, record, static_cast<double>(tokens.output)));
  } else if (is_realtime(context)) {
    tokens.output_audio = tokens.output = record.output_tokens.value_or(0);
    tokens.audio_ms = record.input_audio_ms.value_or(0) + record.output_audio_ms.value_or(0);
  }
  return plain_cost(*price, tokens);
}

Problem no_price() {
  return {403, "price_required",
          "Your key has a dollar limit, and the gateway has no price for this request."};
}

}  // namespace tokenpace::gateway
