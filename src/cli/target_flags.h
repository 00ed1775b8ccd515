#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "core/run.h"
#include "core/target.h"
#include "net/route.h"
#include "sim/endpoint.h"

namespace tokenpace::cli {

// How to reach and address the targets of a command.
struct TargetFlags {
  std::optional<std::string> model, region, api_key_env, extra_body;
  std::string api = "openai-chat";
  std::vector<std::string> headers;
  net::TlsTrust trust;

  FlagGroup group();
};

struct OpenTarget {
  Target target;
  net::Route route;
  std::unique_ptr<sim::Endpoint> simulator;  // running, for a sim/… target
};

// Resolves a TARGET, and notes in `conditions` what it is. Throws Error.
OpenTarget open_target(const std::string& name, const TargetFlags& flags, Conditions& conditions);

// A label of the user's that will be stored and shown. Throws Error unless it is plain text.
std::string checked_label(std::string_view flag, const std::string& text);

// The value of the variable that --api-key-env names. Throws Error.
std::string key_from_variable(const std::string& name);

}  // namespace tokenpace::cli
