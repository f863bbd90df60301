#include "inspect/memory.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "gguf/format.h"
#include "inspect/cache_shape.h"
#include "kernels/arithmetic/latent.h"
#include "kernels/blocks/block_types.h"
#include "runtime/context.h"

namespace assay {
namespace {

// Sums are doubles, which are exact for any cache that fits a machine and cannot wrap around.
using Bytes = std::optional<double>;

double Product(int64_t a, int64_t b) { return static_cast<double>(a) * static_cast<double>(b); }

int64_t CompressedRows(const CachedLayer& layer, int64_t context) {
  return layer.ratio == 0 ? 0 : AlignUp(context, layer.ratio) / layer.ratio;
}

// The float32 values and gates of the tokens that the next compressed row pools, and `extra` more.
double PendingBytes(const CachedLayer& layer, int64_t extra) {
  if (layer.ratio == 0) return 0;
  const int64_t overlap = layer.index_size == 0 ? 1 : 2;
  return Product(overlap * layer.ratio + extra, 8 * overlap * (layer.key_size + layer.index_size));
}

Bytes LlamaCppCache(std::span<const CachedLayer> layers, int64_t context, TensorType type) {
  constexpr int64_t kCellMultiple = 256;
  constexpr int64_t kMicroBatch = 512;  // A sliding cache holds one beyond its window.
  const int block = FindType(type)->block_size;
  double bytes = 0;
  for (const CachedLayer& layer : layers) {
    if (layer.key_size % block != 0 || layer.value_size % block != 0 ||
        layer.index_size % block != 0) {
      return std::nullopt;
    }
    const int64_t cells =
        layer.window == 0 ? context : std::min(context, layer.window + kMicroBatch);
    bytes += Product(AlignUp(cells, kCellMultiple),
                     layer.heads * RowBytes(type, layer.key_size + layer.value_size)) +
             Product(AlignUp(CompressedRows(layer, context), kCellMultiple),
                     RowBytes(type, layer.key_size + layer.index_size)) +
             PendingBytes(layer, 0);
  }
  return bytes;
}

// Keys have two bytes a channel, and values one or two. Each has a float32 step.
Bytes AssayCache(std::span<const CachedLayer> layers, int64_t context) {
  const auto row_bytes = [](int64_t size) {
    return static_cast<int64_t>(size == 0 ? 0 : RowCacheBytes(1, static_cast<int>(size)));
  };
  const int64_t rewind = std::min<int64_t>(Context::kDefaultRewind, context);
  double bytes = 0;
  for (const CachedLayer& layer : layers) {
    const int64_t ring = layer.assay_window + Context::kDefaultBatch;
    if (layer.compressing) {
      bytes += Product(std::min(ring, context), row_bytes(layer.key_size)) +
               Product(CompressedRows(layer, context),
                       row_bytes(layer.key_size) + row_bytes(layer.index_size)) +
               PendingBytes(layer, rewind);
      continue;
    }
    if (layer.key_size != layer.value_size || !layer.output_type || !CanRun(*layer.output_type)) {
      return std::nullopt;
    }
    const int channel_bytes = FormOf(*layer.output_type).family == Family::kSuperBlock ? 3 : 4;
    const int64_t positions =
        layer.assay_window == 0 ? context : std::min(context, AlignUp(ring, kTileKeys) + kTileKeys);
    bytes += Product(positions, layer.heads * (8 + channel_bytes * layer.key_size));
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::vector<Table>> MemoryReport(const GgufIndex& model, int64_t context) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<CachedLayer> layers, CachedLayers(model));
  const std::string architecture = model.metadata().GetString("general.architecture").value();
  if (context == 0) {
    ASSAY_ASSIGN_OR_RETURN(context, model.metadata().GetInt(architecture + ".context_length"));
  }
  if (context < 1 || context > INT32_MAX) {
    return InvalidInput("the context is %d, not from 1 to %d", context, INT32_MAX);
  }
  int64_t weights = 0;
  for (size_t i = 0; i < model.tensors().size(); ++i) weights += model.location(i).bytes;

  Table caches = {"caches",
                  {{"Program", "program"},
                   {"Cache type", "type"},
                   {"Cache", "cache_bytes"},
                   {"With weights", "total_bytes"}}};
  const auto add = [&](const char* program, const Cell& type, Bytes bytes) {
    if (!bytes || *bytes > 0x1p62) return;
    const auto cache = static_cast<int64_t>(*bytes);
    caches.rows.push_back({TextCell(program), type, SizeCell(cache), SizeCell(weights + cache)});
  };
  add("Assay", Cell(), AssayCache(layers, context));
  using enum TensorType;
  for (const TensorType type : {kF32, kF16, kBF16, kQ8_0, kQ5_1, kQ5_0, kQ4_1, kQ4_0, kIQ4_NL}) {
    add("llama.cpp", TextCell(absl::AsciiStrToLower(TypeName(type))),
        LlamaCppCache(layers, context, type));
  }
  caches.note =
      "Not counted: activations and logits, a GPU's own runtime, repacked copies of weights, and\n"
      "the state of recurrent layers. Outside deepseek4, a compressed cache counts as a plain one.";
  const int64_t sliding = std::ranges::count_if(layers, &CachedLayer::window);
  return std::vector{
      Table::Facts("model", {{{"Context", "context"}, IntegerCell(context)},
                             {{"Weights", "weight_bytes"}, SizeCell(weights)},
                             {{"Cached layers", "cached_layers"}, IntegerCell(std::ssize(layers))},
                             {{"Of them sliding", "sliding_layers"}, IntegerCell(sliding)}}),
      caches};
}

}  // namespace assay
