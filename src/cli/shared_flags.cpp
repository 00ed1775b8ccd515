#include "cli/shared_flags.h"
#include "traces/conventions.h"

namespace tokenpace::cli {
namespace {

std::string api_choices() {
  constexpr auto names = names_of(Api{});
  std::string text = std::string(names.front()) + " (default)";
  for (std::size_t i = 1; i < names.size(); ++i) {
    const char* joint = i % 4 == 2 ? ",\n" : ", ";
    text.append(i + 1 == names.size() ? " or " : joint).append(names.at(i));
  }
  return text;
}

}  // namespace

FlagGroup target_flags(TargetOptions& options) {
  config::TargetSettings& settings = options.settings;
  return {
      "Target",
      {{"--model", "NAME", "The model; needed unless the server lists only one",
        label_into(settings.model)},
       {"--api", "API", api_choices(), choice_into(settings.api)},
       {"--api-key-env", "VARIABLE",
        "The variable that holds the API key (default: the\nprovider's, or TOKENPACE_API_KEY for a "
        "URL)",
        text_into(settings.api_key_env)},
       {"--reasoning", "EFFORT", "none, minimal, low, medium, high, xhigh or max",
        parsed_into(settings.reasoning, config::checked_effort)},
       {"--header", "'NAME: VALUE'", "Send this header; may be repeated",
        texts_into(settings.headers), true},
       {"--extra-body", "JSON", "Add these JSON fields to every request",
        texts_into(settings.extra_bodies)},
       {"--region", "NAME", "A label; for bedrock, the AWS region", label_into(settings.region)},
       {"--http", "VERSION", "1.1 or 2 (default: 2 where TLS offers it)",
        [&options](Text name, Text text) {
          options.http = checked_choice(name, text, {"1.1", "2"});
        }},
       {"--ca-file", "FILE", "Trust these PEM certificates, not the system's",
        text_into(options.trust.ca_file)},
       {"--insecure", "", "Do not check the server's certificate",
        switch_on(options.trust.insecure)},
       {"--config", "FILE", "Named targets (default ./tokenpace.toml, if present)",
        text_into(options.config)}}};
}

std::vector<Flag> price_flags(TargetOptions& options) {
  constexpr std::int64_t most = 1'000'000'000'000;
  config::TargetSettings& settings = options.settings;
  return {
      {"--price", "PRICE",
       "USD per million tokens: input=0.15,output=0.60. Or\nper_audio_minute, "
       "per_million_characters, per_request",
       [&settings](Text /*name*/, Text text) { settings.price = parse_price(text); }},
      {"--prices", "FILE", "A price list in LiteLLM's format", text_into(options.prices)},
      {"--rpm", "N", "Stay under this many requests per minute", count_into(settings.rpm, 1, most)},
      {"--tpm", "N", "Stay under this many tokens per minute", count_into(settings.tpm, 1, most)}};
}

std::vector<Flag> evaluation_flags(EvaluationOptions& options, BenchOptions& bench) {
  return {{"--eval", "FILE", "Grade answers against this file of prompts and\nexpected answers",
           text_into(bench.eval)},
          {"--grader", "NAME",
           "exact, contains, regex, number, choice, label, json,\npromptfoo or judge (default: "
           "chosen from the expected\nanswers)",
           choice_into(options.grader)},
          {"--judge", "TARGET", "The model that grades the answers", text_into(options.judge)},
          {"--eval-tokens", "N", "The most tokens in each answer (default 512)",
           count_into(options.answer_tokens, 1, loadgen::Lengths::most_tokens)}};
}

FlagGroup cluster_flags(ClusterOptions& options, std::string title, const std::string& purpose) {
  return {std::move(title),
          {{"--cluster", "URL",
            purpose + ":\nredis://HOST:PORT, or rediss:// for TLS. A password\ngoes there or in "
                      "TOKENPACE_CLUSTER_PASSWORD",
            text_into(options.url)},
           {"--cluster-ca-file", "FILE", "Trust these PEM certificates for Redis",
            text_into(options.ca_file)}}};
}

Flag database_flag(std::optional<std::string>& path) {
  return {"--db", "FILE",
          "The store of runs: a file, or postgres://… (default:\nTOKENPACE_DB, or a file in the "
          "XDG data folder)",
          text_into(path)};
}

Flag::Setter keys_into(std::vector<std::string>& keys) {
  return [&keys](Text name, Text text) {
    for (const std::string_view key : split(text, ','))
      texts_into(keys)(name, checked_label(name, std::string(key)));
  };
}

Flag::Setter conditions_into(std::vector<std::string>& conditions) {
  return [&conditions](Text name, Text text) {
    texts_into(conditions)(name, checked_label(name, text));
  };
}

Flag json_flag(bool& json) { return {"--json", "", "Print one JSON object", switch_on(json)}; }

Flag markdown_flag(bool& markdown) {
  return {"--markdown", "", "Print a comment for a pull request", switch_on(markdown)};
}

Flag html_flag(std::optional<std::string>& path) {
  return {"--html", "FILE", "Also write a page with charts, which opens offline", text_into(path)};
}

Flag tag_flag(std::vector<std::string>& tags) {
  return {"--tag", "KEY=VALUE", "Label the run; may be repeated", texts_into(tags), true};
}

Flag attribute_flag(std::vector<std::string>& attributes) {
  const auto add = [&attributes](Text name, Text text) {
    if (text.empty() || text.find_first_of(",=") != std::string::npos || printable(text) != text)
      throw Error(fmt::format("{} \"{}\" is not the name of an attribute.", name, printable(text)),
                  "Give one name, such as app.plan, and repeat the flag for another.");
    if (traces::holds_content(text))
      throw Error(
          fmt::format("{} {} may hold a prompt or an answer, which is never stored.", name, text),
          "Name an attribute with a few short values, such as app.plan.");
    attributes.push_back(text);
  };
  return {"--attribute", "KEY", "Keep this attribute of spans as a tag, for --by and\n--where", add,
          true};
}

Flag retention_flag(std::optional<Duration>& retention) {
  return {"--retention", "TIME", "How long to keep records (default 7d), or forever",
          [&retention](Text name, Text text) {
            retention.reset();
            if (text != "forever") time_into(retention)(name, text);
          }};
}

Flag webhook_flag(std::optional<std::string>& url) {
  return {"--webhook", "URL", "Post each alert here (or TOKENPACE_WEBHOOK)", text_into(url)};
}

Flag certificate_flag(std::optional<std::string>& path) {
  return {"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate", text_into(path)};
}

Flag private_key_flag(std::optional<std::string>& path) {
  return {"--tls-key", "FILE", "The certificate's private key", text_into(path)};
}

Flag no_keys_flag(bool& no_keys) {
  return {"--no-keys", "", "Accept connections from other machines with no key",
          switch_on(no_keys)};
}

Flag allow_host_flag(std::vector<std::string>& hosts) {
  return {"--allow-host", "NAME", "With no keys, also answer to this host name",
          [&hosts](Text /*name*/, Text text) { hosts.push_back(lower(text)); }, true};
}

}  // namespace tokenpace::cli
