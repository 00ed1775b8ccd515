#pragma once
// The file beside the store that records which of the gateway's keys owns each resource, such as a
// stored response or a file.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tokenpace::store {

struct Resource {
  static constexpr std::uint64_t no_owner = 0;  // made through a gateway that had no keys

  std::uint64_t id = 0, owner = 0, target = 0;  // hashes of the id and of two names
  std::int64_t created_us = 0;                  // since 1970
  bool lasting = false;  // such as a file, which a flood of responses must not evict

  bool operator==(const Resource&) const = default;
};

// One thread at a time uses an instance. Everything here throws Error.
class ResourceFile {
 public:
  explicit ResourceFile(const std::string& path);  // makes it if need be
  // A second handle, which throws sooner than wait for a lock or the disk. Its writes survive a
  // crash at once, and a power cut after the next checkpoint(). Null for a file on a network.
  [[nodiscard]] std::unique_ptr<ResourceFile> open_nonblocking() const;
  ~ResourceFile();

  void add(std::span<const Resource> resources);
  void remove(std::span<const Resource> resources);
  // The next few that this handle has not read, whoever added them. None once it has read all.
  std::vector<Resource> read_more();
  void checkpoint();

  [[nodiscard]] bool replaced() const;  // or deleted, so that it has to be opened again
  void remove_orphaned_log() const;     // which comes first

 private:
  struct State;
  explicit ResourceFile(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tokenpace::store
