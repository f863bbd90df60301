// All of this tool's JSON, in one file because the library is slow to compile.

#include <cmath>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "base/json.h"
#include "base/shortest.h"
#include "inspect/codebooks.h"
#include "inspect/describe.h"
#include "inspect/summary.h"
#include "inspect/table.h"

namespace assay {
namespace {

template <typename T>
Json ToJson(const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    // Through text, so that 1e-5F stays 1e-05. JSON has no numbers for NaN and infinity.
    const std::string text = Shortest(value);
    double number = 0;
    return std::isfinite(value) && absl::SimpleAtod(text, &number) ? Json(number) : Json(text);
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    return nullptr;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_convertible_v<T, absl::string_view>) {
    return std::string(value);
  } else if constexpr (std::is_same_v<T, Array>) {
    return std::visit([](const auto& list) { return ToJson(list); }, value.items);
  } else {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(ToJson<typename T::value_type>(item));
    return list;
  }
}

Json ToJson(const Value& value) {
  return std::visit([](const auto& held) { return ToJson(held); }, value);
}

Json ToJson(const TensorTotals& totals) {
  return {{"tensors", totals.tensors},
          {"weights", totals.weights},
          {"bytes", totals.sized ? Json(totals.bytes) : Json()},
          {"bits_per_weight", totals.sized ? Json(totals.bits_per_weight()) : Json()}};
}

void AddSummary(const GgufIndex& model, Json& report) {
  report["files"] = Json::array();
  for (const GgufIndex::Part& part : model.parts()) {
    report["files"].push_back({{"path", part.path},
                               {"bytes", part.size},
                               {"version", part.version},
                               {"byte_order", part.big_endian ? "big" : "little"},
                               {"alignment", part.alignment},
                               {"data_offset", part.data_offset}});
  }
  if (const auto loose = model.loose_tables(); !loose.empty()) {
    report["loose_tables"] = std::vector<std::string>(loose.begin(), loose.end());
  }
  const Summary summary = Summarize(model);
  report["total"] = ToJson(summary.totals);
  Json& types = report["types"] = Json::object();
  for (const auto& [type, totals] : summary.types) {
    AppendMember(types, TypeName(type), ToJson(totals));
  }
}

void AddMetadata(const Metadata& metadata, Json& report) {
  Json values = Json::object();
  Json types = Json::object();
  for (const auto& [key, value] : metadata.entries()) {
    AppendMember(values, key, ToJson(value));
    AppendMember(types, key, ValueTypeName(value));
  }
  report["metadata_types"] = std::move(types);
  report["metadata"] = std::move(values);
}

void AddCodebooks(const TensorInfo& tensor, Json& entry) {
  Json experts;  // Null if there are none.
  for (const MixCodebooks& expert : tensor.codebooks) {
    Json books;
    for (const int book : {0, 1}) books.push_back(ToJson(LevelsOf(tensor.type, expert, book)));
    experts.push_back({{"mode", ModeName(expert)}, {"levels", std::move(books)}});
  }
  AppendMember(entry, "codebooks", std::move(experts));
}

void AddTensors(const GgufIndex& model, Json& report) {
  Json& list = report["tensors"] = Json::array();
  for (size_t i = 0; i < model.tensors().size(); ++i) {
    const TensorInfo& tensor = model.tensors()[i];
    list.push_back({{"name", tensor.name},
                    {"type", TypeName(tensor.type)},
                    {"type_id", static_cast<uint32_t>(StoredType(tensor.type))},
                    {"shape", tensor.shape},
                    {"bytes", model.location(i).exact ? Json(model.location(i).bytes) : Json()},
                    {"file", model.location(i).part},
                    {"offset", model.location(i).offset}});
    if (IsMix(tensor.type)) AddCodebooks(tensor, list.back());
  }
}

}  // namespace

std::string DescribeAsJson(const GgufIndex& model, Sections sections) {
  Json report = Json::object();
  // A growing object would copy the members that it has, the vocabulary among them.
  report.get_ref<Json::object_t&>().reserve(8);
  if (sections.summary) AddSummary(model, report);
  if (sections.metadata) AddMetadata(model.metadata(), report);
  if (sections.tensors) AddTensors(model, report);
  return FormatJson(report);
}

std::string TablesAsJson(std::span<const Table> tables) {
  Json report = Json::object();
  report.get_ref<Json::object_t&>().reserve(2 * tables.size());
  for (const Table& table : tables) {
    Json rows = Json::array();
    for (const std::vector<Cell>& cells : table.rows) {
      Json& row = rows.emplace_back(Json::object());
      for (size_t i = 0; i < cells.size(); ++i) {
        AppendMember(row, table.columns[i].key,
                     std::visit([](const auto& held) { return ToJson(held); }, cells[i].value));
      }
    }
    AppendMember(report, table.key, std::move(table.is_facts ? rows[0] : rows));
    if (!table.note.empty()) AppendMember(report, "note", table.note);
  }
  return FormatJson(report);
}

std::string JsonOfValue(const Value& value) { return FormatJson(ToJson(value)); }

}  // namespace assay
