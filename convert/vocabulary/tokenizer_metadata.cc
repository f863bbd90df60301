#include "convert/vocabulary/tokenizer_metadata.h"

#include <array>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/read_file.h"
#include "base/status.h"
#include "convert/vocabulary/chat_templates.h"
#include "convert/vocabulary/readers.h"
#include "runtime/tokenizer/pre_tokenizers.h"
#include "runtime/tokenizer/tokenizer.h"
#include "runtime/tokenizer/vocabulary.h"

namespace assay {
namespace {

namespace keys = tokenizer_keys;

struct Role {
  const char* setting;  // Names the token, and with "_id" numbers it.
  const char* key;
  const char* usual;  // Its name where no file gives one.
};

constexpr auto kRoles = std::to_array<Role>({
    {"bos_token", keys::kBos, "<s>"},
    {"eos_token", keys::kEos, "</s>"},
    {"unk_token", keys::kUnknown, "<unk>"},
    {"pad_token", keys::kPadding, ""},
});

// A setting such as eos_token_id is one number or a list.
std::vector<uint32_t> Ids(const JsonTree& setting, int64_t limit) {
  std::vector<uint32_t> ids;
  for (const JsonTree& item : setting.number() ? std::span(&setting, 1) : setting.items()) {
    const int64_t id = item.natural().value_or(limit);
    if (id < limit) ids.push_back(id);
  }
  return ids;
}

// A model of several media may keep a setting with its language model's.
const JsonTree& ConfigSetting(const JsonTree& config, absl::string_view key) {
  return (config.Has(key) ? config : config["text_config"])[key];
}

class TokenizerReader {
 public:
  TokenizerReader(CheckpointFiles& files, uint32_t rows, Metadata& metadata)
      : files_(files), metadata_(metadata), table_(rows) {}

  // False if the checkpoint has no tokenizer.
  absl::StatusOr<bool> ReadTokens() {
    ASSAY_ASSIGN_OR_RETURN(const JsonTree json, files_.ReadJson("tokenizer.json"));
    if (!json.is_null()) {
      ASSAY_RETURN_IF_ERROR(
          WithContext(ReadTokenizerJson(json, table_, metadata_), "tokenizer.json"));
      return true;
    }
    ASSAY_ASSIGN_OR_RETURN(const auto path, files_.Find("tokenizer.model"));
    if (!path) return false;
    ASSAY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(*path));
    ASSAY_RETURN_IF_ERROR(
        WithContext(ReadSentencePieceModel(bytes, table_, metadata_), "tokenizer.model"));
    ASSAY_ASSIGN_OR_RETURN(const JsonTree added, files_.ReadJson("added_tokens.json"));
    for (const JsonTree& id : added.items()) {
      ASSAY_RETURN_IF_ERROR(WithContext(table_.Add(id.natural().value_or(-1), id.key(), JsonTree()),
                                        "added_tokens.json"));
    }
    adds_bos_by_default_ = true;
    return true;
  }

  absl::Status ReadSettings(const JsonTree& config, std::vector<std::string>& notes) {
    ASSAY_ASSIGN_OR_RETURN(const JsonTree settings, files_.ReadJson("tokenizer_config.json"));
    ASSAY_ASSIGN_OR_RETURN(const JsonTree names, files_.ReadJson("special_tokens_map.json"));
    ASSAY_ASSIGN_OR_RETURN(const JsonTree generation, files_.ReadJson("generation_config.json"));
    ASSAY_RETURN_IF_ERROR(WithContext(AddListedTokens(settings), "tokenizer_config.json"));
    for (const Role& role : kRoles) {
      SetRole(role, settings.Has(role.setting) ? settings : names, config);
    }
    ASSAY_RETURN_IF_ERROR(
        SetAdding(keys::kAddBos, keys::kBos, settings["add_bos_token"], adds_bos_by_default_));
    ASSAY_RETURN_IF_ERROR(SetAdding(keys::kAddEos, keys::kEos, settings["add_eos_token"], false));
    SetOtherEnds(
        ConfigSetting(generation.Has("eos_token_id") ? generation : config, "eos_token_id"), notes);
    if (const std::optional<bool> clean = settings["clean_up_tokenization_spaces"].flag()) {
      metadata_.Set("tokenizer.ggml.clean_spaces", *clean);  // For llama.cpp's decoding.
    }
    if (!table_.dropped().empty()) {
      notes.push_back(absl::StrCat("left out added tokens that the model has no embedding for: ",
                                   absl::StrJoin(table_.dropped(), " ")));
    }

    const std::string kind = metadata_.GetString(keys::kModel).value_or("");
    if (kind == kGemma4Model) AdoptGemma4Rules();
    for (int byte = 0; kind != kByteBpeModel && byte < 256; ++byte) {
      const std::string name = absl::StrFormat("<0x%02X>", byte);
      if (!table_.Find(name)) return InvalidInput("the tokenizer lacks the byte token %s", name);
    }
    ASSAY_RETURN_IF_ERROR(table_.WriteTo(metadata_, kind == kSentencePieceModel));
    // Such as a merge of tokens that do not exist, which would show only when the model is run.
    ASSAY_RETURN_IF_ERROR(WithContext(Tokenizer::Load(metadata_).status(), "the tokenizer"));
    return AddChatTemplates(files_, settings, metadata_);
  }

 private:
  absl::Status AddListedTokens(const JsonTree& settings) {
    for (const JsonTree& token : settings["added_tokens_decoder"].items()) {
      int64_t id = -1;
      if (!absl::SimpleAtoi(token.key(), &id)) id = -1;
      ASSAY_RETURN_IF_ERROR(table_.Add(id, token["content"].text(), token));
    }
    return absl::OkStatus();
  }

  // The tokenizer's own settings come first: a config's ids are often its base model's.
  void SetRole(const Role& role, const JsonTree& settings, const JsonTree& config) {
    if (metadata_.Has(role.key)) return;  // The post-processor has named it.
    const JsonTree& name = settings[role.setting];
    std::optional<uint32_t> id = table_.Find(name.is_text() ? name.text() : name["content"].text());
    const auto numbered =
        Ids(ConfigSetting(config, absl::StrCat(role.setting, "_id")), table_.size());
    if (!id && !numbered.empty()) id = numbered[0];
    if (!id) {
      id = table_.Find(role.usual);
      if (!id || table_.IsNormal(*id)) return;
    }
    table_.MarkSpecial(*id);
    metadata_.Set(role.key, *id);
  }

  absl::Status SetAdding(const char* key, const char* token_key, const JsonTree& setting,
                         bool fallback) {
    if (metadata_.Has(key)) return absl::OkStatus();  // The post-processor has decided.
    const bool add = setting.flag().value_or(fallback && metadata_.Has(token_key));
    if (add && !metadata_.Has(token_key)) {
      return InvalidInput("tokenizer_config.json sets %s, but names no such token", setting.key());
    }
    metadata_.Set(key, add);
    return absl::OkStatus();
  }

  // Its text always starts with BOS, and chat parsers must see the marks of thoughts and tools.
  void AdoptGemma4Rules() {
    metadata_.Set(keys::kAddBos, true);
    for (const char* mark : {"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>",
                             "<|tool_response>", "<tool_response|>", "<|\"|>"}) {
      if (const std::optional<uint32_t> id = table_.Find(mark)) table_.MarkVisible(*id);
    }
  }

  // GGUF has two more keys for tokens that end a reply.
  void SetOtherEnds(const JsonTree& setting, std::vector<std::string>& notes) {
    const int64_t eos = metadata_.GetInt(keys::kEos).value_or(-1);
    for (const uint32_t id : Ids(setting, table_.size())) {
      if (id == eos || NamesAnEnd(table_.text(id))) continue;
      if (metadata_.Has(keys::kEndOfMessage)) {
        notes.push_back(absl::StrCat("GGUF has no key left to make token ", id, " end a reply"));
        return;
      }
      metadata_.Set(metadata_.Has(keys::kEndOfTurn) ? keys::kEndOfMessage : keys::kEndOfTurn, id);
    }
  }

  CheckpointFiles& files_;
  Metadata& metadata_;
  TokenTable table_;
  bool adds_bos_by_default_ = false;
};

}  // namespace

absl::Status AddTokenizerMetadata(CheckpointFiles& files, const JsonTree& config, uint32_t rows,
                                  Metadata& metadata, std::vector<std::string>& notes) {
  TokenizerReader reader(files, rows, metadata);
  ASSAY_ASSIGN_OR_RETURN(const bool found, reader.ReadTokens());
  if (found) return reader.ReadSettings(config, notes);
  if (!files.SurelyLacks("tokenizer.json")) return files.Missing("tokenizer.json");
  for (const char* other : {"vocab.json", "tekken.json", "tokenizer_config.json"}) {
    ASSAY_ASSIGN_OR_RETURN(const auto path, files.Find(other));
    if (!path) continue;
    return files.Missing(absl::StrCat("tokenizer.json or tokenizer.model, only ", other,
                                      "; save the tokenizer again with transformers"));
  }
  metadata.Set(keys::kModel, kNoTokenizerModel);
  notes.emplace_back("the checkpoint has no tokenizer, so the model will take only token ids");
  return absl::OkStatus();
}

void PreferPreTokenizerName(const std::string& name, Metadata& metadata) {
  const PreTokenizer* found =
      FindPreTokenizer(metadata.GetString(keys::kPreTokenizer).value_or(""));
  if (found != nullptr && found == FindPreTokenizer(name)) metadata.Set(keys::kPreTokenizer, name);
}

}  // namespace assay
