#pragma once
// Resolves a TARGET on the command line to an endpoint. Everything here throws Error.

#include <span>
#include <string>

#include "base/text.h"
#include "config/config_file.h"
#include "model/target.h"

namespace tokenpace::config {

// What a TARGET stands for, overridden by the command line's `flags`. A sim/… target is left
// without a URL, for the caller to start it.
TargetSettings settings_for(const std::string& name, const Config& config,
                            const TargetSettings& flags);

// `name` is what results will call it. Without `needs_key`, a missing key is no error.
Target make_target(const std::string& name, const TargetSettings& settings,
                   const Environment& environment, bool needs_key = true);
// For a gateway, whose clients may supply the model, and the key too where `clients_bring_keys`.
Target make_upstream(const std::string& name, const TargetSettings& settings,
                     const Environment& environment, bool clients_bring_keys);

// Throws Error if the key that nobody named would go to two public domains.
void check_default_key(std::span<const Target* const> targets);

// The value of a variable that the user has named as holding a key.
std::string key_from_variable(const std::string& variable, const Environment& environment,
                              std::string_view named_by = "--api-key-env");

bool has_credential_header(const Target& target);
// Its headers, less credentials, and its extra body: the user's additions that may change an
// answer.
std::string additions_of(const Target& target);

}  // namespace tokenpace::config
