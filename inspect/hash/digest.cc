#include "inspect/hash/digest.h"

#include <openssl/evp.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/escaping.h"
#include "base/status.h"

namespace assay {
namespace {

class Xxh64 final : public Digest {
 public:
  Xxh64() { XXH64_reset(&state_, 0); }

  void Add(std::span<const std::byte> bytes) override {
    XXH64_update(&state_, bytes.data(), bytes.size());
  }

  std::string Finish() override {
    const uint64_t hash = XXH64_digest(&state_);
    XXH64_reset(&state_, 0);
    return absl::StrFormat("%016x", hash);
  }

 private:
  XXH64_state_t state_{};
};

// A version 5 UUID (RFC 9562) is most of a SHA-1 digest, of a namespace and then the data.
class Sha final : public Digest {
 public:
  explicit Sha(Algorithm algorithm) : algorithm_(algorithm) {}

  bool Start() {
    constexpr uint8_t kLlamaCppNamespace[] = {0xef, 0x00, 0x12, 0x06, 0xda, 0xdc, 0x5f, 0x6d,
                                              0xa1, 0x5f, 0x33, 0x59, 0xe5, 0x77, 0xd4, 0xe5};
    const EVP_MD* kind = algorithm_ == Algorithm::kSha256 ? EVP_sha256() : EVP_sha1();
    if (context_ == nullptr || EVP_DigestInit_ex(context_.get(), kind, nullptr) != 1) return false;
    if (algorithm_ == Algorithm::kUuid) Add(std::as_bytes(std::span(kLlamaCppNamespace)));
    return true;
  }

  void Add(std::span<const std::byte> bytes) override {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }

  std::string Finish() override {
    uint8_t bytes[EVP_MAX_MD_SIZE] = {};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), bytes, &size);
    Start();
    const auto hex = [&](size_t first, size_t count) {
      return absl::BytesToHexString({reinterpret_cast<const char*>(bytes + first), count});
    };
    if (algorithm_ != Algorithm::kUuid) return hex(0, size);
    bytes[6] = (bytes[6] & 0x0f) | 0x50;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return absl::StrCat(hex(0, 4), "-", hex(4, 2), "-", hex(6, 2), "-", hex(8, 2), "-", hex(10, 6));
  }

 private:
  const Algorithm algorithm_;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(),
                                                                    EVP_MD_CTX_free};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Digest>> Digest::Create(Algorithm algorithm) {
  if (algorithm == Algorithm::kXxh64) return std::make_unique<Xxh64>();
  auto sha = std::make_unique<Sha>(algorithm);
  if (!sha->Start()) return InvalidInput("OpenSSL does not offer %s here", NameOf(algorithm));
  return sha;
}

}  // namespace assay
