#pragma once
// What only a realtime target has: a WebSocket's URL, and the settings of its sessions.

#include <string>
#include <string_view>
#include <vector>

#include "config/config_file.h"
#include "model/target.h"

namespace tokenpace::config {

bool is_socket_url(std::string_view text);

std::vector<std::string> turn_detections();

// These throw Error.

// As target_from_url(), and also from ws:// or wss://, whose sessions open with an HTTP request.
Target target_from_any_url(std::string_view text);
// For such a URL, given the API that an HTTP one would have had.
Api api_at_socket(const Target& target, const TargetSettings& settings);
double parse_turn_silence_ms(std::string_view name, std::string_view text);
void add_turn_settings(Target& target, const TargetSettings& settings);

}  // namespace tokenpace::config
