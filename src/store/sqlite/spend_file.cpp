#include "store/spend_file.h"

#include <bit>
#include <optional>

#include "store/sqlite/database_file.h"
#include "store/sqlite/schema.h"

namespace tokenpace::store {
namespace {

constexpr std::int64_t spend_version = 1;
constexpr const char* spend_schema = R"(
CREATE TABLE spend (row INTEGER PRIMARY KEY AUTOINCREMENT, day INTEGER NOT NULL,
  tenant INTEGER NOT NULL, writer INTEGER NOT NULL, usd REAL NOT NULL, UNIQUE (day, tenant, writer));
)";

}  // namespace

struct SpendFile::State {
  explicit State(const std::string& path) : connection(path) {}

  sqlite::Connection connection;
  std::optional<sqlite::DatabaseFiles> files;
  std::int64_t last_row = 0;
};

SpendFile::SpendFile(const std::string& path) : state_(std::make_unique<State>(path)) {
  sqlite::prepare_side_file(state_->connection, spend_version, spend_schema);
  state_->files.emplace(path);
}

SpendFile::~SpendFile() = default;

// A count that rises gets a new row, which is how other handles find it.
void SpendFile::raise(std::span<const SpendCount> counts) {
  if (counts.empty()) return;
  state_->connection.write([&] {
    sqlite::Statement insert(state_->connection,
                             "INSERT OR REPLACE INTO spend SELECT NULL, ?1, ?2, ?3, ?4 WHERE NOT "
                             "EXISTS (SELECT 1 FROM spend WHERE day = ?1 AND tenant = ?2 AND "
                             "writer = ?3 AND usd >= ?4)");
    for (const SpendCount& each : counts) {
      insert.bind(std::int64_t{each.day.time_since_epoch().count()});
      insert.bind(std::bit_cast<std::int64_t>(each.tenant));
      insert.bind(std::bit_cast<std::int64_t>(each.writer));
      insert.bind(each.usd);
      insert.step();
    }
  });
}

void SpendFile::remove_before(Day day) {
  state_->connection.run("DELETE FROM spend WHERE day < ?",
                         {std::int64_t{day.time_since_epoch().count()}});
}

std::vector<SpendCount> SpendFile::read_more() {
  sqlite::Statement rows(state_->connection, "SELECT * FROM spend WHERE row > ? ORDER BY row",
                         {state_->last_row});
  std::vector<SpendCount> found;
  while (rows.step()) {
    state_->last_row = rows.integer(0);
    found.push_back({.tenant = std::bit_cast<std::uint64_t>(rows.integer(2)),
                     .writer = std::bit_cast<std::uint64_t>(rows.integer(3)),
                     .day = Day(std::chrono::days(rows.integer(1)))});
    from_value(rows.column(4), found.back().usd);
  }
  return found;
}

bool SpendFile::replaced() const { return state_->files && state_->files->replaced(); }

void SpendFile::remove_orphaned_log() const {
  if (state_->files) state_->files->remove_orphaned_log();
}

}  // namespace tokenpace::store
