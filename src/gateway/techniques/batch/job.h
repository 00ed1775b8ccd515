#pragma once

// Files and batches, as OpenAI's API has them. Times are seconds since 1970.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tokenpace::gateway::batch {

constexpr std::string_view file_prefix = "file-tp", job_prefix = "batch_tp";
constexpr std::int64_t window_s = 86'400;

struct File {
  std::string id, owner, name, purpose;
  std::int64_t bytes = 0, created_at = 0;
  std::optional<std::int64_t> expires_at;
};

enum class Stage : std::uint8_t { in_progress, cancelling, completed, failed, expired, cancelled };
constexpr std::array<std::string_view, 6> names_of(Stage /*tag*/) {
  return {"in_progress", "cancelling", "completed", "failed", "expired", "cancelled"};
}

struct Job {
  std::string id, owner, input_file, endpoint, route;
  bool via_provider = false;
  Stage stage = Stage::in_progress;
  std::int64_t created_at = 0, total = 0, completed = 0, failed = 0;
  std::optional<std::int64_t> cancelling_at, ended_at, outputs_kept_s;
  std::optional<std::string> metadata, errors;  // JSON
  std::optional<std::string> output_file, error_file;
  std::optional<std::string> target, remote_file, remote_job;  // at the provider, if it runs there

  [[nodiscard]] std::int64_t expires_at() const { return created_at + window_s; }

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("owner", self.owner);
    visit("input_file", self.input_file);
    visit("endpoint", self.endpoint);
    visit("route", self.route);
    visit("via_provider", self.via_provider);
    visit("stage", self.stage);
    visit("created_at", self.created_at);
    visit("total", self.total);
    visit("completed", self.completed);
    visit("failed", self.failed);
    visit("cancelling_at", self.cancelling_at);
    visit("ended_at", self.ended_at);
    visit("outputs_kept_s", self.outputs_kept_s);
    visit("metadata", self.metadata);
    visit("errors", self.errors);
    visit("output_file", self.output_file);
    visit("error_file", self.error_file);
    visit("target", self.target);
    visit("remote_file", self.remote_file);
    visit("remote_job", self.remote_job);
  }
};

// One line of a file, with its line break. The first is at 1.
struct Line {
  std::int64_t place = 0;
  std::string text;
};

struct Result {
  Line line;  // its place is its request's
  bool failed = false;
};

std::string new_id(std::string_view prefix);
std::int64_t seconds_now();

std::string to_json(const File& file);
std::string to_json(const Job& job);

// `request` is a line that has been checked.
Result answered(const Line& request, int status, std::string_view body);
Result unanswered(const Line& request, std::string_view code, std::string_view message);

}  // namespace tokenpace::gateway::batch
