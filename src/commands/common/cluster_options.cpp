#include "cli/cluster_flags.h"

namespace tokenpace::cli {
namespace {

FlagGroup group_of(ClusterFlags& flags, std::string title, const std::string& purpose) {
  return {std::move(title),
          {{"--cluster", "URL",
            purpose + ":\nredis://HOST:PORT, or rediss:// for TLS. A password\ngoes there or in "
                      "TOKENPACE_CLUSTER_PASSWORD",
            text_into(flags.url)},
           {"--cluster-ca-file", "FILE", "Trust these PEM certificates for Redis",
            text_into(flags.ca_file)}}};
}

}  // namespace

FlagGroup ClusterFlags::for_ranks() {
  FlagGroup group = group_of(*this, "Many machines (under mpirun, srun or an Indexed Job)",
                             "Split the load among processes that share this Redis");
  group.flags.push_back({"--cluster-wait", "TIME",
                         "How long to wait for every process to start\n(default 5m)",
                         time_into(wait)});
  group.flags.push_back({"--cluster-timeout", "TIME",
                         "How long a process may be silent before it counts as\nlost (default 10s)",
                         time_into(timeout)});
  return group;
}

FlagGroup ClusterFlags::for_replicas() {
  return group_of(*this, "Replicas", "Share the cache, limits and prefixes here");
}

std::optional<redis::ServerAddress> ClusterFlags::address() const {
  if (timeout && *timeout < 1s)
    throw Error("--cluster-timeout is so short that healthy ranks would count as lost.",
                "Give 1s or more.");
  if (url) return redis::parse_address(*url, ca_file, system_environment);
  if (!ca_file && !wait && !timeout) return std::nullopt;
  std::string flag = wait ? "--cluster-wait" : "--cluster-timeout";
  if (ca_file) flag = "--cluster-ca-file";
  throw Error(flag + " has no meaning without --cluster.", "Add that, or leave out " + flag + ".");
}

}  // namespace tokenpace::cli
