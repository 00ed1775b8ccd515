#pragma once
// Builds the gateway's configuration from the flags and the file.

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "commands/serve/driver.h"
#include "config/price_list.h"

namespace tokenpace::serve {

// Makes a gateway's setup from the flags, the configuration and the environment, afresh each time.
// The simulators that it starts run for as long as it lives.
class SetupReader {
 public:
  explicit SetupReader(const ServeOptions& options) : options_(options) {}

  gateway::Setup read();                         // Throws Error.
  void note_in_use() { had_keys_ = has_keys_; }  // of the setup that was read last

 private:
  gateway::TargetSetup open(const std::string& name, const config::Config& config,
                            bool from_the_command_line);

  const ServeOptions& options_;
  bool had_keys_ = false, has_keys_ = false;
  std::optional<config::PriceList> prices_;
  std::map<std::string, std::unique_ptr<sim::Endpoint>> simulators_;
};

}  // namespace tokenpace::serve
