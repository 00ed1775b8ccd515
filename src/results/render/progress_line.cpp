#include "results/render/progress_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/units.h"

namespace tokenpace::results {
namespace {

std::string in_seconds(Duration duration) {
  return format_duration(std::max<Duration>(std::chrono::ceil<std::chrono::seconds>(duration), 1s));
}

// The most telling first, since a narrow terminal drops the last.
std::vector<std::string> parts_of(const Progress& progress) {
  using Phase = Progress::Phase;
  if (progress.phase == Phase::calibrating) return {"calibrating, with a few small requests"};
  if (progress.phase == Phase::connecting) return {"opening connections"};
  if (progress.phase == Phase::warming_up) return {"warming up"};

  std::vector<std::string> parts{format_count(progress.requests) + " done"};
  if (!progress.target.empty()) parts.front().insert(0, printable(progress.target, 24) + ": ");
  if (progress.failed > 0) parts.push_back(format_count(progress.failed) + " failed");
  const auto& [likely, most] = std::pair(progress.likely_left, progress.most_left);
  if (progress.phase == Phase::finishing) {
    parts.push_back("waiting for the last " + format_count(progress.in_flight));
  } else if (progress.phase == Phase::pacing) {
    parts.emplace_back("waiting for your quota");
  } else if (progress.phase == Phase::idling) {
    parts.emplace_back("leaving the server idle");
  } else if (progress.phase == Phase::probing) {
    parts.emplace_back("watching for stalls, for a minute or more");
  } else if (progress.phase == Phase::held_up) {
    parts.emplace_back("the verdict waits for a stalled request");
  } else if (likely && most && *most > *likely + 1s) {
    parts.push_back(
        fmt::format("about {} left (at most {})", in_seconds(*likely), in_seconds(*most)));
  } else if (most) {
    parts.push_back(fmt::format("at most {} left", in_seconds(*most)));
  } else if (likely) {
    parts.push_back(fmt::format("about {} left", in_seconds(*likely)));
  }
  if (progress.recent_ttft_ms)
    parts.push_back((progress.in_tokens ? "first token " : "wait ") +
                    format_ms(*progress.recent_ttft_ms));
  return parts;
}

std::string bar(const Progress& progress, const Style& style, std::size_t width) {
  const auto left = progress.likely_left ? progress.likely_left : progress.most_left;
  const double done = to_ms(progress.elapsed);
  const double share = left && done > 0 ? done / (done + to_ms(*left)) : 0;
  const auto filled = static_cast<std::size_t>(share * static_cast<double>(width));
  return style.paint(Color::cyan, fmt::format("{:━<{}}", "", filled)) +
         style.paint(Color::dim, fmt::format("{:─<{}}", "", width - filled));
}

}  // namespace

std::string ProgressLine::update(const Progress& progress, Instant at) {
  if (at - shown_at_ < (style_.terminal ? Duration{100ms} : 5s)) return {};
  shown_at_ = at;
  std::vector<std::string> parts = parts_of(progress);
  if (!style_.terminal) return "progress: " + join(parts, ", ") + '\n';

  constexpr std::array spinner{"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
  const std::size_t bar_width = style_.width >= 60 ? style_.width / 8 : 0;
  const std::size_t before_text = 5 + bar_width;
  while (!parts.empty() && before_text + display_width(join(parts, " · ")) >= style_.width) {
    parts.pop_back();
  }
  const std::string text = join(parts, " · ");
  // Spaces erase the last line's tail without an escape code, which NO_COLOR users may not want.
  const std::size_t width = before_text + display_width(text);
  const std::size_t leftover = drawn_width_ - std::min(drawn_width_, width);
  drawn_width_ = width;
  return fmt::format("\r  {} {} {}{:{}}", spinner.at(frame_++ % spinner.size()),
                     bar(progress, style_, bar_width), text, "", leftover);
}

std::string ProgressLine::clear() {
  if (drawn_width_ == 0) return {};
  // Two more, for the ^C that a terminal echoes.
  const std::size_t width = std::min(std::exchange(drawn_width_, 0) + 2, style_.width - 1);
  return fmt::format("\r{:{}}\r", "", width);
}

}  // namespace tokenpace::results
