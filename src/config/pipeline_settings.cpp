#include "config/pipeline_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/config_file.h"
#include "config/providers.h"
#include "config/setting.h"
#include "model/target.h"

namespace tokenpace::config {
namespace {

std::vector<std::vector<std::string>> read_steps(const Setting& setting) {
  const auto mistyped = [&] {
    return setting.mistyped("a list of targets, in which a list runs side by side",
                            R"(["stt", ["search", "profile"], "llm", "tts"])");
  };
  const toml::array* list = setting.node.as_array();
  if (list == nullptr || list->empty()) throw mistyped();
  std::vector<std::vector<std::string>> steps;
  std::set<std::string> seen;
  for (const toml::node& item : *list) {
    const toml::array* inner = item.as_array();
    if (inner != nullptr ? !inner->is_homogeneous<std::string>() : !item.is_string())
      throw mistyped();
    for (const std::string& name :
         steps.emplace_back(Setting{setting.path, "a stage", item}.text_or_texts("llm"))) {
      if (seen.insert(name).second) continue;
      throw setting.error(fmt::format("the stage {} is given twice.", without_credentials(name)),
                          "To call it twice, give it a second name under [targets], so that each "
                          "has its own time.");
    }
  }
  if (seen.size() <= PipelineSettings::most_stages) return steps;
  throw setting.error(fmt::format("a pipeline has over {} stages, which is the limit.",
                                  PipelineSettings::most_stages),
                      "Measure it in parts.");
}

// Unlike other settings, it may have many lines.
std::string read_prompt(const Setting& setting) {
  const auto text = setting.node.value_exact<std::string>();
  if (!text || trim(*text).empty()) throw setting.mistyped("text in quotes", R"("Be brief.")");
  return *text;
}

// A word that only looks like a host, such as "my.stt", must not be sent the user's speech.
bool is_address(std::string_view name) {
  const std::string_view host = name.substr(0, name.find('/'));
  const std::string_view port = host.substr(host.rfind(':') + 1);
  return contains(name, "://") ||
         (contains(host, ":") && !port.empty() && std::ranges::all_of(port, is_digit));
}

void check_stage(const std::string& stage, const PipelineSettings& pipeline, const Config& config) {
  if (config.pipelines.contains(stage)) {
    throw Error(fmt::format("{}: the stage {} is a pipeline, and pipelines do not nest.",
                            pipeline.origin, stage),
                "List its stages in its place.");
  }
  if (config.targets.contains(stage) || stage.starts_with("sim/") || is_address(stage) ||
      provider_named(stage.substr(0, stage.find('/'))) != nullptr)
    return;
  std::vector<std::string> known;
  known.reserve(config.targets.size());
  for (const auto& entry : config.targets) known.push_back(entry.first);
  throw Error(fmt::format("{}: the stage \"{}\" is not a target.", pipeline.origin,
                          without_credentials(stage)),
              suggest(stage, known) +
                  "Name one from [targets], or write provider/model or a URL with http://.");
}

}  // namespace

PipelineSettings read_pipeline(const Setting& table) {
  table.placed([&] { checked_label("a pipeline's name", table.name); });
  PipelineSettings pipeline{.origin = table.origin()};
  for (const Setting& setting :
       table.members({"stages", "system", "passages", "speak", "quality"})) {
    if (setting.name == "stages") pipeline.steps = read_steps(setting);
    if (setting.name == "passages") pipeline.passages = setting.count_between(1, 1'000);
    if (setting.name == "quality") pipeline.quality = setting.amount();
    if (setting.name == "speak")
      pipeline.by_sentence = setting.choice({"sentence", "answer"}) == "sentence";
    if (setting.name != "system") continue;
    if (!setting.node.is_table()) {
      pipeline.system = read_prompt(setting);
      continue;
    }
    for (const Setting& each : setting.members()) pipeline.systems[each.name] = read_prompt(each);
  }
  if (pipeline.steps.empty()) {
    throw table.error(fmt::format("the pipeline {} has no stages.", table.name),
                      R"(Add stages = ["stt", "llm", "tts"], with the names of your targets.)");
  }
  for (const auto& entry : pipeline.systems) {
    const auto has_it = [&](const auto& step) { return std::ranges::count(step, entry.first) > 0; };
    if (std::ranges::any_of(pipeline.steps, has_it)) continue;
    throw table.error(fmt::format("system names \"{}\", which is not a stage of {}.",
                                  printable(entry.first), table.name),
                      "Name one of its text models.");
  }
  return pipeline;
}

void check_pipelines(const Config& config) {
  for (const auto& [name, pipeline] : config.pipelines) {
    if (config.targets.contains(name)) {
      throw Error(fmt::format("{}: {} is both a target and a pipeline.", pipeline.origin, name),
                  "Rename one of them.");
    }
    for (const auto& step : pipeline.steps) {
      for (const std::string& stage : step) check_stage(stage, pipeline, config);
    }
  }
}

}  // namespace tokenpace::config
