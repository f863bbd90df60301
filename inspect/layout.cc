#include "inspect/layout.h"

#include <algorithm>
#include <tuple>

#include "gguf/format.h"

namespace assay {

std::vector<Region> Regions(const GgufIndex& model) {
  using enum Region::Kind;
  constexpr int64_t kPreambleBytes = 24;  // The magic, the version and two counts.
  std::vector<Region> regions;
  for (size_t i = 0; i < model.parts().size(); ++i) {
    const GgufIndex::Part& part = model.parts()[i];
    regions.push_back({kPreamble, i, 0, kPreambleBytes});
    regions.push_back({kMetadata, i, kPreambleBytes, part.metadata_end - kPreambleBytes});
    regions.push_back({kTensorList, i, part.metadata_end, part.header_end - part.metadata_end});
  }
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const GgufIndex::Location& where = model.location(i);
    if (where.bytes != 0) regions.push_back({kTensor, where.part, where.offset, where.bytes, i});
  }
  std::stable_sort(regions.begin(), regions.end(), [](const Region& a, const Region& b) {
    return std::tie(a.part, a.offset) < std::tie(b.part, b.offset);
  });
  for (size_t i = 0; i < regions.size(); ++i) {
    Region& region = regions[i];
    const GgufIndex::Part& part = model.parts()[region.part];
    const bool last = i + 1 == regions.size() || regions[i + 1].part != region.part;
    const int64_t next = last ? part.size : regions[i + 1].offset;
    region.padding = std::min(next, AlignUp(region.end(), part.alignment)) - region.end();
    region.unused = next - region.end() - region.padding;
  }
  return regions;
}

std::vector<Table> LayoutReport(const GgufIndex& model) {
  static constexpr const char* kKinds[] = {"preamble", "metadata", "tensor list", "tensor"};
  const bool split = model.parts().size() > 1;
  Table table = {"regions",
                 {{split ? "Part" : "", "part"},
                  {"Offset", "offset"},
                  {"Bytes", "bytes"},
                  {"Padding", "padding"},
                  {"Unused", "unused"},
                  {"Holds", "kind"},
                  {"Name", "tensor"}}};
  int64_t header = 0;
  int64_t data = 0;
  int64_t padding = 0;
  int64_t unused = 0;
  for (const Region& region : Regions(model)) {
    const bool is_tensor = region.kind == Region::Kind::kTensor;
    (is_tensor ? data : header) += region.bytes;
    padding += region.padding;
    unused += region.unused;
    table.rows.push_back({IntegerCell(static_cast<int64_t>(region.part) + 1),
                          IntegerCell(region.offset), IntegerCell(region.bytes),
                          IntegerCell(region.padding), IntegerCell(region.unused),
                          TextCell(kKinds[static_cast<int>(region.kind)]),
                          is_tensor ? TextCell(model.tensors()[region.tensor].name) : Cell{""}});
    if (is_tensor && !model.location(region.tensor).exact) {
      table.note = "The bytes of a tensor whose layout is unknown include its padding.";
    }
  }
  return {table, Table::Facts("total",
                              {{{"Header", "header"}, SizeCell(header)},
                               {{"Tensors", "tensors"}, SizeCell(data)},
                               {{"Padding", "padding"}, SizeCell(padding)},
                               {{"Unused", "unused"}, SizeCell(unused)},
                               {{"Total", "bytes"}, SizeCell(header + data + padding + unused)}})};
}

}  // namespace assay
