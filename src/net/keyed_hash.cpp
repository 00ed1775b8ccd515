#include "net/keyed_hash.h"

#include <openssl/evp.h>

#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "base/random.h"

namespace tokenpace::net {

void salt_hashes(std::span<std::uint64_t> hashes) {
  static const auto key =
      std::bit_cast<std::array<unsigned char, 16>>(std::array{fresh_seed(), fresh_seed()});
  thread_local const auto cipher = [] {
    std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> made(EVP_CIPHER_CTX_new(),
                                                                    EVP_CIPHER_CTX_free);
    EVP_EncryptInit_ex(made.get(), EVP_aes_128_ecb(), nullptr, key.data(), nullptr);
    return made;
  }();
  thread_local std::vector<std::array<std::uint64_t, 2>> blocks;
  blocks.clear();
  for (const std::uint64_t hash : hashes) blocks.push_back({hash, 0});
  auto* bytes = reinterpret_cast<unsigned char*>(blocks.data());
  int size = static_cast<int>(blocks.size() * sizeof(blocks[0]));
  const bool done = EVP_EncryptUpdate(cipher.get(), bytes, &size, bytes, size) == 1;
  for (std::size_t i = 0; i < hashes.size(); ++i) hashes[i] = done ? blocks[i][0] : fresh_seed();
}

}  // namespace tokenpace::net
