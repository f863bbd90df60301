#include "edit/report.h"

#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "edit/value_text.h"
#include "gguf/serialize.h"
#include "gguf/writer.h"

namespace assay {
namespace {

using Change = EditReport::Change;

std::vector<Change> ChangedKeys(const Metadata& before, const Metadata& after) {
  std::vector<Change> changes;
  for (const auto& [key, value] : before.entries()) {
    if (!after.Has(key)) changes.push_back({key, DescribeValue(value), ""});
  }
  for (const auto& [key, value] : after.entries()) {
    const Value* old = before.Find(key);
    // By their bytes, since a NaN differs from itself and -0 equals 0.
    if (old != nullptr && SerializeValue(*old) == SerializeValue(value)) continue;
    changes.push_back({key, old == nullptr ? "" : DescribeValue(*old), DescribeValue(value)});
  }
  return changes;
}

std::string ChangeTable(const char* heading, const std::vector<Change>& changes) {
  if (changes.empty()) return "";
  const auto cell = [](const std::string& text) { return text.empty() ? "-" : text; };
  std::vector<std::vector<std::string>> rows = {{heading, "before", "after"}};
  for (const Change& change : changes) {
    rows.push_back({change.name, cell(change.before), cell(change.after)});
  }
  return FormatTable(rows, "lll") + "\n";
}

Json ChangeList(const std::vector<Change>& changes) {
  const auto cell = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json list = Json::array();
  for (const Change& change : changes) {
    list.push_back(
        {{"name", change.name}, {"before", cell(change.before)}, {"after", cell(change.after)}});
  }
  return list;
}

}  // namespace

absl::StatusOr<EditReport> DescribeEdit(const GgufReader& before, const EditPlan& plan,
                                        const std::string& path) {
  ASSAY_ASSIGN_OR_RETURN(const std::vector<FileLayout> layouts, LayOutEdit(plan));
  Metadata with_tables;
  if (!plan.keep_tables) {
    ASSAY_ASSIGN_OR_RETURN(with_tables, MetadataWithTables(plan));
  }
  const Metadata& after = plan.keep_tables ? plan.metadata : with_tables;
  EditReport report = {.keys = ChangedKeys(before.metadata(), after)};
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    if (plan.tensors[i].model == &before) continue;
    const TensorInfo& taken = plan.tensors[i].info();
    report.tensors.push_back(
        {taken.name, TypeName(before.tensors()[i].type), TypeName(taken.type)});
  }
  const std::vector<std::string> paths = GgufFilePaths(path, {plan.part_tensors});
  for (size_t i = 0; i < paths.size(); ++i) {
    report.files.push_back({paths[i], layouts[i].tensors.size(), layouts[i].size});
  }
  return report;
}

std::string FormatEditText(const EditReport& report) {
  std::vector<std::vector<std::string>> rows = {{"file", "tensors", "size", "action"}};
  for (const EditReport::File& file : report.files) {
    rows.push_back({file.path, absl::StrCat(file.tensors), FormatSize(file.bytes), file.action});
  }
  return ChangeTable("key", report.keys) + ChangeTable("tensor", report.tensors) +
         FormatTable(rows, "lrrl");
}

std::string FormatEditJson(const EditReport& report) {
  Json files = Json::array();
  for (const EditReport::File& file : report.files) {
    files.push_back({{"path", file.path},
                     {"tensors", file.tensors},
                     {"bytes", file.bytes},
                     {"action", file.action}});
  }
  return FormatJson({{"keys", ChangeList(report.keys)},
                     {"tensors", ChangeList(report.tensors)},
                     {"files", files}});
}

}  // namespace assay
