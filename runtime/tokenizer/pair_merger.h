// The loop that both kinds of tokenizer share: join the best pair of neighbours until none is left.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace assay {

inline constexpr int32_t kNoToken = -1;

struct Merge {
  uint32_t rank = 0;  // The lowest goes first, and among equals the leftmost.
  int32_t token = kNoToken;
};

// Works on one word at a time, and keeps its buffers for the next.
class PairMerger {
 public:
  struct Symbol {
    int32_t token;
    uint32_t begin;  // The bytes of the word that it covers.
    uint32_t end;
  };

  void Add(Symbol symbol) {
    const auto index = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back({.symbol = symbol, .previous = index - 1, .next = index + 1});
  }

  // `find(left, right)` gives the std::optional<Merge> of two symbols. `emit` gets those that
  // remain, in order, and the merger is then empty.
  template <typename Find, typename Emit>
  void Run(const Find& find, const Emit& emit) {
    for (uint32_t i = 0; i < nodes_.size(); ++i) Offer(i, find);
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end(), std::greater<>());
      const uint64_t best = queue_.back();
      queue_.pop_back();
      const auto index = static_cast<uint32_t>(best);
      Node& left = nodes_[index];
      if (!left.merge || left.merge->rank != best >> 32) continue;  // A neighbour has changed.
      Node& right = nodes_[left.next];
      right.merge.reset();
      left.symbol.token = left.merge->token;
      left.symbol.end = right.symbol.end;
      left.next = right.next;
      if (left.next < nodes_.size()) nodes_[left.next].previous = index;
      if (index > 0) Offer(left.previous, find);
      Offer(index, find);
    }
    for (uint32_t i = 0; i < nodes_.size(); i = nodes_[i].next) emit(nodes_[i].symbol);
    nodes_.clear();
  }

 private:
  struct Node {
    Symbol symbol;
    uint32_t previous;
    uint32_t next;
    std::optional<Merge> merge;  // With the next symbol.
  };

  template <typename Find>
  void Offer(uint32_t index, const Find& find) {
    Node& node = nodes_[index];
    node.merge.reset();
    if (node.next < nodes_.size()) node.merge = find(node.symbol, nodes_[node.next].symbol);
    if (!node.merge) return;
    queue_.push_back(uint64_t{node.merge->rank} << 32 | index);
    std::push_heap(queue_.begin(), queue_.end(), std::greater<>());
  }

  std::vector<Node> nodes_;
  std::vector<uint64_t> queue_;  // A heap of ranks, each above its left symbol's index.
};

}  // namespace assay
