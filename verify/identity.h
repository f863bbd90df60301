#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "gguf/reader.h"
#include "runtime/keys_read.h"
#include "runtime/tokenizer/tokenizer.h"

namespace assay {

using Settings = std::map<std::string, std::string>;

// All of a model that might affect its logits. Its title, the order of its tensors and the way it
// is stored in files do not count.
struct ModelIdentity {
  Settings metadata;  // The architecture and the keys under its name.
  Settings tensors;   // "HASH TYPE SHAPE[, codebooks HASH]".

  bool operator==(const ModelIdentity& other) const = default;
};

// After a stop, it finishes only the tensors that it has begun, and fails.
absl::StatusOr<ModelIdentity> IdentifyModel(const GgufReader& file, ThreadPool& pool,
                                            const std::stop_token& stop = {});

// `found` with the recorded keys wherever the difference cannot affect the logits. `read` comes
// from loading the model that was found: if those keys agree, the recorded model loaded the same
// way.
ModelIdentity WithHarmlessEditsUndone(ModelIdentity found, const ModelIdentity& recorded,
                                      const KeysRead& read);

// A sentence for each key or tensor that differs.
std::vector<std::string> DescribeDifferences(const ModelIdentity& recorded,
                                             const ModelIdentity& found);

// All that shapes the work of `tokenizer`, which was loaded from `metadata`, with defaults filled
// in. `with_chat` adds the model's own chat format.
absl::StatusOr<Settings> IdentifyTokenizer(const Metadata& metadata, const Tokenizer& tokenizer,
                                           bool with_chat);
inline constexpr char kChatFormatSetting[] = "chat format";

// A sentence for each that differs. `kind` is what to call them, such as "key".
std::vector<std::string> DescribeDifferences(absl::string_view kind, const Settings& recorded,
                                             const Settings& found);

}  // namespace assay
