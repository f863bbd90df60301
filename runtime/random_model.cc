#include "runtime/random_model.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "gguf/mix_tensors.h"
#include "gguf/writer.h"
#include "kernels/blocks/block_types.h"
#include "kernels/cases/random_weights.h"

namespace assay {

RandomModel::RandomModel(const std::string& kind, const RandomSizes& sizes, uint64_t seed)
    : architecture_(kind == "mixtral" ? "llama" : kind), sizes_(sizes), random_(seed) {
  metadata.Set("general.architecture", architecture_);
  SetSizes({{"context_length", sizes.context}, {"embedding_length", sizes.width}});
  Set(kind == "gpt2" ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", 1e-5F);
  AddMatrix("token_embd", {sizes.width, sizes.vocabulary});
  if (kind == "deepseek4") {
    MakeDeepSeek4();
  } else if (kind == "gemma4") {
    MakeGemma4();
  } else {
    MakeTransformer(kind);
  }
}

void RandomModel::Set(const std::string& key, const Value& value) {
  metadata.Set(absl::StrCat(architecture_, ".", key), value);
}

void RandomModel::SetSizes(const std::map<std::string, int>& sizes) {
  for (const auto& [key, size] : sizes) Set(key, static_cast<uint32_t>(size));
}

void RandomModel::SetF32(const std::string& name, std::vector<int64_t> shape,
                         const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  tensors[name] = {{name, TensorType::kF32, std::move(shape)}, {bytes.begin(), bytes.end()}};
}

absl::Status RandomModel::Save(const std::string& path) const {
  std::vector<TensorInfo> infos;
  infos.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) infos.push_back(tensor.info);
  ASSAY_ASSIGN_OR_RETURN(const auto writer,
                         GgufWriter::Create(path, metadata, infos, {.force = true}));
  for (size_t index = 0; const auto& [name, tensor] : tensors) {
    ASSAY_RETURN_IF_ERROR(writer->WriteRows(index++, 0, tensor.bytes));
  }
  return writer->Finish();
}

TensorType RandomModel::RandomType(TensorInfo tensor) {
  const auto pick = [&](const auto& types) { return types[random_.Int(0, std::ssize(types) - 1)]; };
  while (true) {
    tensor.type = random_.Int(0, 3) == 0 ? pick(MixBlocks::kTypes) : pick(WeightBlocks::kTypes);
    if (tensor.columns() % FormOf(tensor.type).block_size != 0) continue;
    if (!IsMix(tensor.type) || CheckMixTensor(architecture_, tensor).ok()) return tensor.type;
  }
}

void RandomModel::AddMatrix(const std::string& stem, std::vector<int64_t> shape,
                            std::optional<TensorType> type) {
  TensorInfo info = {stem + ".weight", TensorType::kF32, std::move(shape)};
  info.type = type ? *type : sizes_.type ? *sizes_.type : RandomType(info);
  info.codebooks.resize(IsMix(info.type) ? CountCodebooks(info) : 0);
  for (MixCodebooks& codebooks : info.codebooks) codebooks = RandomCodebooks(random_);
  const float deviation = 1 / std::sqrt(static_cast<float>(info.columns()));
  tensors[info.name] = {info, RandomWeights(info.type, info.elements(), deviation, random_)};
}

void RandomModel::AddFloats(const std::string& stem, std::vector<int64_t> shape, float deviation) {
  const TensorInfo info = {stem + ".weight", TensorType::kF32, std::move(shape)};
  SetF32(info.name, info.shape, random_.Normals(info.elements(), deviation));
}

void RandomModel::AddGated(const std::string& block, const std::string& suffix, int hidden) {
  const bool routed = suffix == "_exps";
  const auto add = [&](const char* name, std::vector<int64_t> shape) {
    if (routed) shape.push_back(sizes_.experts);
    AddMatrix(block + name + suffix, std::move(shape), routed ? sizes_.routed_type : std::nullopt);
  };
  add("ffn_gate", {sizes_.width, hidden});
  add("ffn_up", {sizes_.width, hidden});
  add("ffn_down", {hidden, sizes_.width});
}

void RandomModel::AddExperts(const std::string& block) {
  SetSizes({{"expert_count", sizes_.experts}, {"expert_used_count", sizes_.slots}});
  AddMatrix(block + "ffn_gate_inp", {sizes_.width, sizes_.experts});
  AddGated(block, "_exps", sizes_.hidden);
}

void RandomModel::MakeTransformer(const std::string& kind) {
  constexpr int kLayers = 2;
  constexpr int kHeads = 2;
  const bool gpt2 = kind == "gpt2";
  const int width = sizes_.width;
  const int head_size = width / kHeads;
  SetSizes({{"block_count", kLayers},
            {"feed_forward_length", sizes_.hidden},
            {"attention.head_count", kHeads},
            {"attention.head_count_kv", gpt2 ? kHeads : 1}});

  const auto linear = [&](const std::string& stem, int columns, int rows, bool bias) {
    AddMatrix(stem, {columns, rows});
    if (bias) SetF32(stem + ".bias", {rows}, random_.Normals(rows));
  };
  const auto norm = [&](const std::string& stem, int size) {
    AddFloats(stem, {size}, 1.5F);
    if (gpt2) SetF32(stem + ".bias", {size}, random_.Normals(size));
  };
  if (gpt2) AddMatrix("position_embd", {width, sizes_.context});
  if (architecture_ == "llama") AddMatrix("output", {width, sizes_.vocabulary});
  norm("output_norm", width);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string blk = absl::StrCat("blk.", layer, ".");
    norm(blk + "attn_norm", width);
    if (gpt2) {
      linear(blk + "attn_qkv", width, 3 * width, true);
    } else {
      linear(blk + "attn_q", width, width, kind == "qwen2");
      linear(blk + "attn_k", width, head_size, kind == "qwen2");
      linear(blk + "attn_v", width, head_size, kind == "qwen2");
    }
    if (kind.starts_with("qwen3")) {
      norm(blk + "attn_q_norm", head_size);
      norm(blk + "attn_k_norm", head_size);
    }
    linear(blk + "attn_output", width, width, gpt2);
    norm(blk + "ffn_norm", width);
    if (gpt2) {
      linear(blk + "ffn_up", width, sizes_.hidden, true);
      linear(blk + "ffn_down", sizes_.hidden, width, true);
    } else if (kind == "mixtral" || kind == "qwen3moe") {
      AddExperts(blk);
    } else {
      AddGated(blk, "", sizes_.hidden);
    }
  }
}

// A layer of each kind of attention, of which the first is routed by a table.
void RandomModel::MakeDeepSeek4() {
  constexpr int kHeads = 4;
  constexpr int kGroups = 2;
  constexpr int kIndexHeads = 3;
  constexpr int kStreams = 4;
  const int width = sizes_.width;
  const int head_size = sizes_.head_size;
  const int index_size = std::max(head_size / 4, 32);
  const int rank = width / 2;
  const std::vector<int32_t> ratios = {0, sizes_.long_ratio, 4};
  SetSizes({{"block_count", std::ssize(ratios)},
            {"attention.head_count", kHeads},
            {"attention.key_length", head_size},
            {"attention.q_lora_rank", rank},
            {"attention.output_group_count", kGroups},
            {"attention.output_lora_rank", rank},
            {"attention.sliding_window", sizes_.window},
            {"attention.indexer.head_count", kIndexHeads},
            {"attention.indexer.key_length", index_size},
            {"attention.indexer.top_k", sizes_.top_k},
            {"rope.dimension_count", index_size / 2},
            {"expert_feed_forward_length", sizes_.hidden},
            {"expert_shared_count", 1},
            {"hash_layer_count", 1},
            {"hyper_connection.count", kStreams},
            {"hyper_connection.sinkhorn_iterations", 20}});
  Set("attention.compress_ratios", Array{ratios});
  Set("swiglu_clamp_exp", Array{std::vector<float>{1, 0, 2}});

  const auto mixer = [&](const std::string& stem, int mixes, int scales) {
    AddMatrix(stem + "_fn", {int64_t{kStreams} * width, mixes}, TensorType::kF16);
    AddFloats(stem + "_base", {mixes});
    AddFloats(stem + "_scale", {scales});
  };
  const auto compressor = [&](const std::string& stem, int size, int ratio) {
    const int span = ratio == 4 ? 2 * size : size;
    AddMatrix(stem + "_kv", {width, span});
    AddMatrix(stem + "_gate", {width, span});
    AddFloats(stem + "_ape", {span, ratio});
    AddFloats(stem + "_norm", {size});
  };
  AddMatrix("output", {width, sizes_.vocabulary});
  AddFloats("output_norm", {width});
  mixer("output_hc", kStreams, 1);
  for (int layer = 0; const int ratio : ratios) {
    const std::string blk = absl::StrCat("blk.", layer++, ".");
    for (const char* name : {"hc_attn", "hc_ffn"}) mixer(blk + name, kStreams * (2 + kStreams), 3);
    for (const char* name : {"attn_norm", "ffn_norm"}) AddFloats(blk + name, {width});
    AddMatrix(blk + "attn_q_a", {width, rank});
    AddFloats(blk + "attn_q_a_norm", {rank});
    AddMatrix(blk + "attn_q_b", {rank, int64_t{kHeads} * head_size});
    AddMatrix(blk + "attn_kv", {width, head_size});
    AddFloats(blk + "attn_kv_a_norm", {head_size});
    AddFloats(blk + "attn_sinks", {kHeads});
    AddMatrix(blk + "attn_output_a", {kHeads * head_size / kGroups, int64_t{kGroups} * rank});
    AddMatrix(blk + "attn_output_b", {int64_t{kGroups} * rank, width});
    if (ratio > 0) compressor(blk + "attn_compressor", head_size, ratio);
    if (ratio == 4) {
      compressor(blk + "indexer_compressor", index_size, ratio);
      AddMatrix(blk + "indexer.attn_q_b", {rank, int64_t{kIndexHeads} * index_size});
      AddMatrix(blk + "indexer.proj", {width, kIndexHeads});
    }
    AddGated(blk, "_shexp", sizes_.hidden);
    AddExperts(blk);
    SetF32(blk + "exp_probs_b.bias", {sizes_.experts}, random_.Normals(sizes_.experts, 0.2F));
  }

  // A token may name an expert twice.
  std::vector<int32_t> table(size_t{1} * sizes_.slots * sizes_.vocabulary);
  for (int32_t& expert : table) expert = static_cast<int32_t>(random_.Int(0, sizes_.experts - 1));
  const auto bytes = std::as_bytes(std::span(table));
  const std::string name = "blk.0.ffn_gate_tid2eid.weight";
  tensors[name] = {{name, TensorType::kI32, {sizes_.slots, sizes_.vocabulary}},
                   {bytes.begin(), bytes.end()}};
}

// A sliding and a global layer, and then one of each that reads their caches.
void RandomModel::MakeGemma4() {
  constexpr int kHeads = 4;
  constexpr int kWriters = 2;
  const int width = sizes_.width;
  const std::vector<bool> sliding = {true, false, true, false};
  const int layers = static_cast<int>(sliding.size());
  SetSizes({{"block_count", layers},
            {"feed_forward_length", sizes_.hidden},
            {"embedding_length_per_layer_input", sizes_.layer_width},
            {"attention.head_count", kHeads},
            {"attention.head_count_kv", 1},
            {"attention.key_length", 2 * sizes_.head_size},
            {"attention.key_length_swa", sizes_.head_size},
            {"attention.sliding_window", sizes_.window},
            {"attention.shared_kv_layers", layers - kWriters}});
  Set("attention.sliding_window_pattern", Array{sliding});
  Set("final_logit_softcapping", 3.0F);

  std::vector<float> divisors(sizes_.head_size / 4, 1);
  divisors.resize(sizes_.head_size, 1e30F);
  SetF32("rope_freqs.weight", {sizes_.head_size}, divisors);
  AddFloats("output_norm", {width});
  const int64_t all = int64_t{layers} * sizes_.layer_width;
  AddMatrix("per_layer_token_embd", {all, sizes_.vocabulary},
            all % 256 == 0 ? std::optional(TensorType::kQ5_K) : std::nullopt);
  AddMatrix("per_layer_model_proj", {width, all});
  AddFloats("per_layer_proj_norm", {sizes_.layer_width});
  for (int layer = 0; layer < layers; ++layer) {
    const std::string blk = absl::StrCat("blk.", layer, ".");
    const int64_t head_size = sliding[layer] ? sizes_.head_size : 2 * sizes_.head_size;
    for (const char* name : {"attn", "post_attention", "ffn", "post_ffw", "post"}) {
      AddFloats(blk + name + "_norm", {width});
    }
    AddMatrix(blk + "attn_q", {width, kHeads * head_size});
    AddFloats(blk + "attn_q_norm", {head_size}, 0.2F);
    if (layer < kWriters) {
      AddMatrix(blk + "attn_k", {width, head_size});
      AddFloats(blk + "attn_k_norm", {head_size});
      AddMatrix(blk + "attn_v", {width, head_size});
    }
    AddMatrix(blk + "attn_output", {kHeads * head_size, width});
    AddGated(blk, "", sizes_.hidden);
    AddMatrix(blk + "inp_gate", {width, sizes_.layer_width});
    AddMatrix(blk + "proj", {sizes_.layer_width, width});
    SetF32(blk + "layer_output_scale.weight", {1}, {random_.Uniform(0.5F, 1)});
  }
}

}  // namespace assay
