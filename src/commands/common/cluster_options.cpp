#include "commands/common/cluster_options.h"
#include "base/error.h"

namespace tokenpace::inline commands {

std::optional<redis::ServerAddress> ClusterOptions::address() const {
  if (timeout && *timeout < 1s)
    throw Error("--cluster-timeout is so short that healthy ranks would count as lost.",
                "Give 1s or more.");
  if (url) return redis::parse_address(*url, ca_file, system_environment);
  if (!ca_file && !wait && !timeout) return std::nullopt;
  std::string flag = wait ? "--cluster-wait" : "--cluster-timeout";
  if (ca_file) flag = "--cluster-ca-file";
  throw Error(flag + " has no meaning without --cluster.", "Add that, or leave out " + flag + ".");
}

}  // namespace tokenpace::inline commands
