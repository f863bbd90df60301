#include "inspect/check/findings.h"

#include "absl/strings/str_cat.h"

namespace assay {

void Findings::Add(bool is_fault, const char* topic, std::string message) {
  constexpr int64_t kMaxListed = 20;
  if (is_fault && faults_ == 0) first_fault_ = message;
  ++(is_fault ? faults_ : warnings_);
  Topic& found = topics_[{!is_fault, topic}];
  if (++found.count <= kMaxListed) found.messages.push_back(std::move(message));
}

std::vector<Table> Findings::Report() const {
  Table table = {"findings", {{"Level", "level"}, {"Topic", "topic"}, {"Finding", "message"}}};
  for (const auto& [key, topic] : topics_) {
    const Cell level = TextCell(key.first ? "warning" : "fault");
    const Cell name = TextCell(key.second);
    for (const std::string& message : topic.messages) {
      table.rows.push_back({level, name, TextCell(message)});
    }
    if (const int64_t more = topic.count - std::ssize(topic.messages); more > 0) {
      table.rows.push_back({level, name, TextCell(absl::StrCat("and ", more, " more"))});
    }
  }
  return {table, Table::Facts("total", {{{"Faults", "faults"}, IntegerCell(faults_)},
                                        {{"Warnings", "warnings"}, IntegerCell(warnings_)}})};
}

}  // namespace assay
