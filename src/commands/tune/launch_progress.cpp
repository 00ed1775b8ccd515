#include "commands/tune/launch_progress.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <utility>

#include "base/units.h"
#include "commands/common/console.h"
#include "commands/common/result_printer.h"
#include "commands/tune/engine.h"
#include "commands/tune/render.h"
#include "results/render/json_parts.h"

namespace tokenpace::tune {
namespace {

namespace fs = std::filesystem;

std::string describe(const Variants& variants, const SearchPlan& plan) {
  const WorkLeft work = most_work(variants.recipe(), plan);
  std::string text = fmt::format(
      "{}, in at most {} launches of the engine.\n",
      count_of(std::ssize(default_and_variants(variants.recipe(), plan.grid)), "variant"),
      work.launches());
  std::vector<BuildStep> to_make = variants.all_build_steps();
  std::erase_if(to_make, [](const BuildStep& each) {
    std::error_code error;
    return fs::exists(each.path, error);
  });
  if (to_make.empty()) return text;
  return text + fmt::format("It makes {} in {}.\n", count_of(std::ssize(to_make), "file"),
                            printable(fs::path(to_make.front().path).parent_path().string()));
}

std::string roughly(Duration time) {
  const double seconds = to_ms(time) / 1e3;
  const double step = seconds < 100 ? 5 : 60;
  return format_duration(from_ms(1e3 * step * std::max(std::ceil(seconds / step), 1.0)));
}

}  // namespace

std::vector<Warning> check_recipe(Variants& variants) {
  if (variants.help()) print_note("Checking the flags against the engine's help.\n");
  const std::optional<Warning> unchecked = check_against_help(variants);
  variants.check_any_left();
  std::vector<Warning> warnings = variants.left_out();
  if (unchecked) warnings.push_back(*unchecked);
  return warnings;
}

void print_dry_run(const Variants& variants, const SearchPlan& plan,
                   const std::vector<Warning>& warnings, bool as_json) {
  std::string text;
  results::JsonOutput json;
  const std::vector<Choices> all = default_and_variants(variants.recipe(), plan.grid);
  json.objects("variants", all, [&](const Choices& choices) {
    const std::string name = variant_name(variants.recipe(), choices);
    const std::string command = command_line(variants.command(choices));
    text += fmt::format("{}\n  {}\n", result_style().paint(results::Color::bold, name), command);
    json.text("target", name).text("command", command);
  });
  json.field("most_launches", most_work(variants.recipe(), plan).launches());
  json.key("warnings").raw(to_json(warnings));
  print_result(as_json ? json.finish() : text + "\n" + describe(variants, plan));
  print_warnings(warnings);
}

void print_plan(const Variants& variants, const SearchPlan& plan,
                const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings)
    print_note(note_style().paragraph(results::Color::plain, "", warning.message));
  print_note(describe(variants, plan));
}

void print_files_made(const Variants& variants) {
  double bytes = 0;
  fs::path folder;
  for (const BuildStep& build_step : variants.all_build_steps()) {
    std::error_code error;
    const auto size = fs::file_size(build_step.path, error);
    bytes += error ? 0 : static_cast<double>(size);
    folder = fs::path(build_step.path).parent_path();
  }
  if (bytes == 0) return;
  print_footnote(fmt::format("The files made for variants are kept in {} ({} MB).",
                             printable(folder.string()), format_number(bytes / 1e6)));
}

std::string LaunchProgress::before(const LaunchRequest& request, const LaunchWorkload& workload) {
  const Launch& launch = request.launch;
  const std::pair round(launch.stage, launch.round);
  std::string name = note_style().terminal ? fmt::format("  {} …\n", launch.variant) : "";
  if (std::exchange(round_, round) == round) return name;
  const std::array<std::string, 5> titles{
      "A first launch, to see how long one takes", fmt::format("Screening, round {}", launch.round),
      "Combining what helped", fmt::format("Finals, round {}", launch.round),
      "Confirming the winner, for a minute or more"};
  const results::Style style = note_style();
  const std::optional<Duration> left = workload.time_for(request.left);
  return "\n" +
         style.paint(results::Color::bold, titles.at(static_cast<std::size_t>(launch.stage))) +
         (left ? fmt::format(": up to {} launches and about {} to go", request.left.launches(),
                             roughly(*left))
               : "") +
         "\n" + name;
}

std::string LaunchProgress::after(const Launch& launch) {
  const results::Style style = note_style();
  const char* over_the_name = style.terminal && style.colour ? "\x1b[A\x1b[2K" : "";
  return fmt::format("{}  {:<26} {}", over_the_name, launch.variant, render_launch(launch, style));
}

}  // namespace tokenpace::tune
