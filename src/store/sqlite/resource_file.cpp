#include "store/resource_file.h"

#include <bit>
#include <optional>

#include "store/sqlite/database_file.h"
#include "store/sqlite/network_disk.h"
#include "store/sqlite/schema.h"

namespace tokenpace::store {
namespace {

constexpr std::int64_t resources_version = 1;
constexpr const char* resources_schema = R"(
CREATE TABLE ids (row INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL, owner INTEGER NOT NULL,
  target INTEGER NOT NULL, created_us INTEGER NOT NULL, lasting INTEGER NOT NULL,
  UNIQUE (id, owner, created_us));
)";

std::int64_t as_column(std::uint64_t hash) { return std::bit_cast<std::int64_t>(hash); }

}  // namespace

struct ResourceFile::State {
  explicit State(const std::string& path) : connection(path) {}

  sqlite::Connection connection;
  std::optional<sqlite::DatabaseFiles> files;
  std::int64_t last_row = 0;
};

ResourceFile::ResourceFile(std::unique_ptr<State> state) : state_(std::move(state)) {}

ResourceFile::ResourceFile(const std::string& path) : state_(std::make_unique<State>(path)) {
  sqlite::prepare_side_file(state_->connection, resources_version, resources_schema);
  state_->files.emplace(path);
}

ResourceFile::~ResourceFile() = default;

std::unique_ptr<ResourceFile> ResourceFile::open_nonblocking() const {
  if (sqlite::is_on_network(state_->connection.path())) return nullptr;
  auto state = std::make_unique<State>(state_->connection.path());
  state->connection.run_script(
      "PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=0; PRAGMA busy_timeout=0");
  return std::unique_ptr<ResourceFile>(new ResourceFile(std::move(state)));
}

void ResourceFile::add(std::span<const Resource> resources) {
  if (resources.empty()) return;
  state_->connection.write([&] {
    sqlite::Statement insert(state_->connection,
                             "INSERT OR IGNORE INTO ids VALUES (NULL,?,?,?,?,?)");
    for (const Resource& each : resources) {
      for (const std::int64_t value :
           {as_column(each.id), as_column(each.owner), as_column(each.target), each.created_us,
            std::int64_t{each.lasting ? 1 : 0}})
        insert.bind(value);
      insert.step();
    }
  });
}

void ResourceFile::remove(std::span<const Resource> resources) {
  if (resources.empty()) return;
  state_->connection.write([&] {
    for (const Resource& each : resources)
      state_->connection.run("DELETE FROM ids WHERE id = ? AND owner = ? AND created_us = ?",
                             {as_column(each.id), as_column(each.owner), each.created_us});
  });
}

std::vector<Resource> ResourceFile::read_more() {
  sqlite::Statement rows(state_->connection,
                         "SELECT * FROM ids WHERE row > ? ORDER BY row LIMIT 1000",
                         {state_->last_row});
  const auto hash = [&](int column) { return std::bit_cast<std::uint64_t>(rows.integer(column)); };
  std::vector<Resource> found;
  while (rows.step()) {
    state_->last_row = rows.integer(0);
    found.push_back({hash(1), hash(2), hash(3), rows.integer(4), rows.integer(5) != 0});
  }
  return found;
}

void ResourceFile::checkpoint() { state_->connection.run_script("PRAGMA wal_checkpoint(PASSIVE)"); }

bool ResourceFile::replaced() const { return state_->files && state_->files->replaced(); }

void ResourceFile::remove_orphaned_log() const {
  if (state_->files) state_->files->remove_orphaned_log();
}

}  // namespace tokenpace::store
