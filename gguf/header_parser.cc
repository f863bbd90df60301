#include "gguf/header_parser.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "absl/strings/match.h"
#include "base/status.h"
#include "gguf/foreign_files.h"
#include "gguf/format.h"
#include "gguf/read_options.h"

namespace assay {
namespace {

// Switches a variant to a default value of the alternative with that index.
template <typename... Types>
bool SelectAlternative(uint32_t index, std::variant<Types...>& variant) {
  uint32_t next = 0;
  return ((index == next++ && (variant.template emplace<Types>(), true)) || ...);
}

// The first error sticks, and reads after it give zeros, so only loops need to test for one.
class Parser {
 public:
  Parser(absl::string_view start, uint64_t file_size)
      : start_(start), file_size_(file_size), rest_(start.substr(0, kMaxHeaderBytes)) {}

  absl::StatusOr<Header> Parse() {
    constexpr uint64_t kMinKeyBytes = 13;
    constexpr uint64_t kMinTensorBytes = 24;
    constexpr uint64_t kUsualTensors = 4096;
    Header header;
    Take(kGgufMagic.size());
    ReadVersion(header);
    const uint64_t tensors = ReadCount("tensor count", kMinTensorBytes, kMaxTensors);
    const uint64_t keys = ReadCount("key count", kMinKeyBytes, kMaxKeys);
    for (uint64_t i = 0; i < keys && ok(); ++i) ReadEntry(header.metadata);
    if (ok()) header.metadata_end = Position();
    header.tensors.reserve(ok() ? std::min(tensors, kUsualTensors) : 0);
    header.offsets.reserve(header.tensors.capacity());
    for (uint64_t i = 0; i < tensors && ok(); ++i) ReadTensor(header);
    if (!ok()) return status_;
    header.size = Position();
    header.file_size = static_cast<int64_t>(file_size_);
    return header;
  }

 private:
  bool ok() const { return status_.ok(); }

  int64_t Position() const { return rest_.data() - start_.data(); }

  void Fail(const absl::Status& status) {
    if (ok()) status_ = absl::IsOutOfRange(status) ? status : WithLikelyCause(status);
    rest_ = {};
  }

  // What the parser trips over is often only the trace of an accident to the whole file.
  absl::Status WithLikelyCause(const absl::Status& status) const {
    constexpr size_t kZeros = 64;
    if (const auto cause = DescribeTextTransfer(start_)) return absl::InvalidArgumentError(*cause);
    if (rest_.size() < kZeros || rest_.substr(0, kZeros).find_first_not_of('\0') != rest_.npos) {
      return status;
    }
    return InvalidInput("%s; zeros follow at byte %d, as an unfinished download leaves them",
                        status.message(), Position());
  }

  std::string Where() const { return absl::StrCat(place_, place_name_.substr(0, 200)); }

  // For `size` more bytes than there are.
  void FailAtEnd(uint64_t size) {
    if (!ok()) return;
    const uint64_t end = Position() + size;
    if (end > file_size_) {
      Fail(InvalidInput("the file is truncated: it ends after %d bytes, in %s", file_size_,
                        Where()));
    } else if (end > kMaxHeaderBytes) {
      Fail(InvalidInput("the header passes the limit of 1 GiB in %s", Where()));
    } else {
      Fail(absl::OutOfRangeError("the header goes on"));
    }
  }

  absl::string_view Take(uint64_t size) {
    if (size > rest_.size()) {
      FailAtEnd(size);
      return {};
    }
    const absl::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T ReadNumber() {
    std::array<char, sizeof(T)> bytes{};
    const absl::string_view taken = Take(sizeof(T));
    if (!taken.empty()) std::memcpy(bytes.data(), taken.data(), sizeof(T));
    if (big_endian_) std::reverse(bytes.begin(), bytes.end());
    return std::bit_cast<T>(bytes);
  }

  // Checked against the bytes that are left, so that nothing is allocated for a damaged count.
  uint64_t ReadCount(const char* what, uint64_t min_item_bytes, uint64_t limit) {
    const auto count = ReadNumber<uint64_t>();
    if (count > limit) {
      Fail(InvalidInput("the file is damaged: the %s in %s is %d, above the limit of %d", what,
                        Where(), count, limit));
    } else if (count * min_item_bytes > rest_.size()) {
      FailAtEnd(count * min_item_bytes);
    }
    return ok() ? count : 0;
  }

  uint64_t ReadArrayLength(uint64_t min_item_bytes) {
    return ReadCount("array length", min_item_bytes, kMaxHeaderBytes / min_item_bytes);
  }

  absl::string_view ReadString() { return Take(ReadCount("string length", 1, kMaxHeaderBytes)); }

  void ReadVersion(Header& header) {
    header.version = ReadNumber<uint32_t>();
    // Nothing else marks the byte order.
    header.big_endian = big_endian_ = (header.version & 0xffff) == 0;
    if (big_endian_) header.version = __builtin_bswap32(header.version);
    if (header.version < 2 || header.version > kGgufVersion) {
      Fail(InvalidInput("GGUF version %d is not supported, only 2 and 3", header.version));
    }
  }

  void ReadEntry(Metadata& metadata) {
    Enter("the metadata");
    const absl::string_view key = ReadString();
    if (ok() && key.empty()) Fail(InvalidInput("the file is damaged: a metadata key is blank"));
    if (metadata.Has(key)) Fail(InvalidInput("duplicate metadata key %s", key));
    Enter("the value of ", key);
    Value value;
    ReadTyped(value);
    metadata.Set(key, std::move(value));
  }

  void ReadTensor(Header& header) {
    Enter("the tensor list");
    TensorInfo& tensor = header.tensors.emplace_back();
    const absl::string_view name = ReadString();
    tensor.name = std::string(name);
    Enter("the description of tensor ", name);
    const auto dimensions = ReadNumber<uint32_t>();
    if (dimensions > kMaxDimensions) {
      Fail(InvalidInput("%s has %d dimensions; the limit is %d", Where(), dimensions,
                        kMaxDimensions));
    }
    tensor.shape.resize(ok() ? dimensions : 0);
    for (int64_t& length : tensor.shape) length = ReadNumber<int64_t>();
    tensor.type = static_cast<TensorType>(ReadNumber<uint32_t>());
    if (StoredType(tensor.type) != tensor.type) {
      Fail(InvalidInput("the file is damaged: tensor %s has type %d", name,
                        static_cast<uint32_t>(tensor.type)));
    }
    header.offsets.push_back(ReadNumber<uint64_t>());
    if (const absl::Status valid = ValidateTensor(tensor); !valid.ok()) Fail(valid);
  }

  void Enter(absl::string_view place, absl::string_view name = "") {
    place_ = place;
    place_name_ = name;
  }

  // A type id, then a value or a list of that type.
  template <typename Variant>
  void ReadTyped(Variant& variant) {
    const auto type = ReadNumber<uint32_t>();
    if (!SelectAlternative(type, variant)) {
      return Fail(InvalidInput("the file is damaged: %s has the unknown type %d", Where(), type));
    }
    std::visit([this](auto& value) { this->Read(value); }, variant);
  }

  template <typename T>
  void Read(T& number) {
    number = ReadNumber<T>();
  }

  void Read(bool& flag) {
    const auto byte = ReadNumber<uint8_t>();
    if (byte > 1) Fail(InvalidInput("the file is damaged: a bool in %s is %d", Where(), byte));
    flag = byte != 0;
  }

  void Read(std::string& text) { text = std::string(ReadString()); }

  void Read(Array& array) {
    if (++depth_ > kMaxArrayDepth) {
      Fail(InvalidInput("arrays in %s nest more than %d deep", Where(), kMaxArrayDepth));
    }
    if (ok()) ReadTyped(array.items);
    --depth_;
  }

  template <typename T>
  void Read(std::vector<T>& list) {
    list.resize(ReadArrayLength(sizeof(T)));
    if constexpr (!std::is_same_v<T, bool>) {
      if (!big_endian_ && !list.empty()) {
        const absl::string_view bytes = Take(list.size() * sizeof(T));
        std::memcpy(list.data(), bytes.data(), bytes.size());
        return;
      }
    }
    for (size_t i = 0; i < list.size(); ++i) {
      T item{};
      Read(item);
      list[i] = item;
    }
  }

  void Read(std::vector<Array>& list) {
    constexpr uint64_t kMinArrayBytes = 12;
    const uint64_t count = ReadCount("array length", kMinArrayBytes, nested_arrays_left_);
    nested_arrays_left_ -= count;
    for (uint64_t i = 0; i < count && ok(); ++i) Read(list.emplace_back());
  }

  // Measures first, so that a vocabulary is copied once into memory of the right size.
  void Read(StringArray& list) {
    std::vector<size_t> ends(ReadArrayLength(sizeof(uint64_t)));
    const char* source = rest_.data();
    size_t total = 0;
    for (size_t& end : ends) end = total += ReadString().size();
    if (!ok()) return;
    std::string bytes(total, '\0');
    size_t start = 0;
    for (const size_t end : ends) {
      source += sizeof(uint64_t);
      std::memcpy(bytes.data() + start, source, end - start);
      source += end - start;
      start = end;
    }
    list = StringArray(std::move(bytes), std::move(ends));
  }

  const absl::string_view start_;
  const uint64_t file_size_;
  absl::string_view rest_;
  absl::Status status_;
  bool big_endian_ = false;
  int depth_ = 0;
  uint64_t nested_arrays_left_ = kMaxNestedArrays;
  absl::string_view place_ = "the header";
  absl::string_view place_name_;
};

}  // namespace

absl::StatusOr<Header> ParseHeader(absl::string_view file) {
  return ParseHeader(file, std::ssize(file));
}

absl::StatusOr<Header> ParseHeader(absl::string_view start, int64_t file_size) {
  // A file cut inside the magic is reported as truncated.
  if (start.empty() || !absl::StartsWith(kGgufMagic, start.substr(0, kGgufMagic.size()))) {
    return absl::InvalidArgumentError(DescribeForeignFile(start));
  }
  return Parser(start, file_size).Parse();
}

}  // namespace assay
