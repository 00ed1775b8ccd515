#pragma once
// The flags that several commands take. What they refer to must outlive the parse.
#include "cli/command.h"
#include "commands/common/cluster_options.h"
#include "commands/common/evaluations.h"

namespace tokenpace::cli {

FlagGroup target_flags(TargetOptions& options);
std::vector<Flag> price_flags(TargetOptions& options);
std::vector<Flag> evaluation_flags(EvaluationOptions& options, BenchOptions& bench);
FlagGroup cluster_flags(ClusterOptions& options, std::string title, const std::string& purpose);

Flag database_flag(std::optional<std::string>& path);
Flag json_flag(bool& json);
Flag markdown_flag(bool& markdown);
Flag html_flag(std::optional<std::string>& path);
Flag tag_flag(std::vector<std::string>& tags);
Flag attribute_flag(std::vector<std::string>& attributes);
Flag retention_flag(std::optional<Duration>& retention);  // absent for ever
Flag webhook_flag(std::optional<std::string>& url);
Flag certificate_flag(std::optional<std::string>& path);
Flag private_key_flag(std::optional<std::string>& path);
Flag no_keys_flag(bool& no_keys);
Flag allow_host_flag(std::vector<std::string>& hosts);

// What --by and --where do.
Flag::Setter keys_into(std::vector<std::string>& keys);
Flag::Setter conditions_into(std::vector<std::string>& conditions);

// For another command that measures: its own flags, and then bench's less TARGET, --budget and
// those named.
std::vector<FlagGroup> groups_with(BenchOptions& options, std::vector<Flag> own,
                                   const std::vector<std::string>& left_out);

void reword(std::vector<FlagGroup>& groups, std::string_view flag, const std::string& help);

}  // namespace tokenpace::cli
