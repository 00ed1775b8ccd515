#include "store/sqlite/network_disk.h"

#ifdef __linux__
#include <sys/vfs.h>
#else
#include <sys/mount.h>
#endif

#include <algorithm>
#include <array>

namespace tokenpace::sqlite {

bool is_network_file_system(std::uint32_t type) {
  constexpr std::array<std::uint32_t, 16> types{
      0x6969,      // NFS
      0x517B,      // SMB
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0xAAD7AAEA,  // PanFS
      0x18031977,  // WekaFS
      0x00C36400,  // Ceph
      0x5346414F,  // OpenAFS
      0x6B414653,  // kAFS
      0x01161970,  // GFS2
      0x7461636F,  // OCFS2
      0x01021997,  // 9P, by which a virtual machine sees its host's disk
      0x65735546,  // FUSE: sshfs, GlusterFS, buckets and virtiofs cannot be told from the rest
  };
  return std::ranges::count(types, type) > 0;
}

bool is_on_network(const std::string& path) {
  struct statfs disk{};
  if (::statfs(path.c_str(), &disk) != 0) return false;
#ifdef __linux__
  return is_network_file_system(static_cast<std::uint32_t>(disk.f_type));
#else
  return (disk.f_flags & MNT_LOCAL) == 0;
#endif
}

}  // namespace tokenpace::sqlite
