// tokenizer.model is one protocol buffer, whose few fields need no library.
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"
#include "convert/vocabulary/readers.h"

namespace assay {
namespace {

// Field numbers in sentencepiece_model.proto.
enum ModelField { kPiece = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField { kText = 1, kScore = 2, kType = 3 };
enum TrainerField { kAlgorithm = 3, kSpaceIsSuffix = 24 };
enum NormalizerField { kCharacterMap = 2, kAddPrefix = 3, kRemoveSpaces = 4, kMarkSpaces = 5 };
constexpr uint64_t kUnigram = 1;
constexpr uint64_t kBpe = 2;

struct Field {
  uint64_t number = 0;
  uint64_t value = 0;       // Of a number, or the bits of a float.
  absl::string_view bytes;  // Of a string or a message.
};

std::optional<uint64_t> TakeVarint(absl::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::optional<Field> TakeField(absl::string_view& bytes) {
  enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  const uint64_t tag = TakeVarint(bytes).value_or(0);
  const uint64_t wire = tag & 7;
  std::optional<uint64_t> head;  // The value of a varint, and the size of anything else.
  if (wire == kVarint || wire == kSized) head = TakeVarint(bytes);
  if (wire == kFixed32 || wire == kFixed64) head = wire == kFixed32 ? 4 : 8;
  if (tag < 8 || !head) return std::nullopt;
  if (wire == kVarint) return Field{tag >> 3, *head};
  if (*head > bytes.size()) return std::nullopt;
  Field field = {tag >> 3, 0, bytes.substr(0, *head)};
  for (size_t i = 0; wire != kSized && i < *head; ++i) {
    field.value |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  }
  bytes.remove_prefix(*head);
  return field;
}

struct Message {
  static absl::StatusOr<Message> Parse(absl::string_view bytes) {
    Message message;
    while (!bytes.empty()) {
      const std::optional<Field> field = TakeField(bytes);
      if (!field) return InvalidInput("it is damaged, or not a SentencePiece model");
      message.fields.push_back(*field);
    }
    return message;
  }

  Field Get(uint64_t number, uint64_t fallback = 0) const {
    Field last = {number, fallback};
    for (const Field& field : fields) {
      if (field.number == number) last = field;
    }
    return last;
  }

  std::vector<Field> fields;
};

}  // namespace

absl::Status ReadSentencePieceModel(absl::string_view bytes, TokenTable& table,
                                    Metadata& metadata) {
  ASSAY_ASSIGN_OR_RETURN(const Message model, Message::Parse(bytes));
  ASSAY_ASSIGN_OR_RETURN(const Message trainer, Message::Parse(model.Get(kTrainer).bytes));
  ASSAY_ASSIGN_OR_RETURN(const Message normalizer, Message::Parse(model.Get(kNormalizer).bytes));
  if (trainer.Get(kAlgorithm, kUnigram).value != kBpe) {
    return InvalidInput("only SentencePiece's BPE models are supported");
  }
  if (!normalizer.Get(kCharacterMap).bytes.empty() || normalizer.Get(kRemoveSpaces, 1).value != 0 ||
      normalizer.Get(kMarkSpaces, 1).value == 0 || trainer.Get(kSpaceIsSuffix).value != 0) {
    return InvalidInput("it rewrites characters or spaces, which GGUF cannot express");
  }
  metadata.Set(tokenizer_keys::kModel, kSentencePieceModel);
  metadata.Set(tokenizer_keys::kPreTokenizer, "default");
  metadata.Set(tokenizer_keys::kAddSpacePrefix, normalizer.Get(kAddPrefix, 1).value != 0);

  int64_t id = 0;
  for (const Field& field : model.fields) {
    if (field.number != kPiece) continue;
    ASSAY_ASSIGN_OR_RETURN(const Message piece, Message::Parse(field.bytes));
    const uint64_t type = piece.Get(kType, 1).value;  // GGUF took over these numbers.
    const auto score = std::bit_cast<float>(static_cast<uint32_t>(piece.Get(kScore).value));
    if (type < 1 || type > static_cast<uint64_t>(TokenType::kByte) || std::isnan(score)) {
      return InvalidInput("token %d has an invalid type or score", id);
    }
    ASSAY_RETURN_IF_ERROR(
        table.Set(id++, piece.Get(kText).bytes, static_cast<TokenType>(type), score));
  }
  return absl::OkStatus();
}

}  // namespace assay
