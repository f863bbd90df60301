#include "inspect/table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace assay {
namespace {

std::string AsText(const Table& table) {
  std::vector<std::vector<std::string>> lines(table.is_facts ? 0 : table.rows.size() + 1);
  std::string alignments;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& heading = table.columns[column].heading;
    if (heading.empty()) continue;
    if (table.is_facts) {
      lines.push_back({heading, table.rows[0][column].text});
      continue;
    }
    alignments += table.HoldsNumbers(column) ? 'r' : 'l';
    lines[0].push_back(heading);
    for (size_t row = 0; row < table.rows.size(); ++row) {
      lines[row + 1].push_back(table.rows[row][column].text);
    }
  }
  return FormatTable(lines, table.is_facts ? "ll" : alignments);
}

}  // namespace

Cell TextCell(const std::string& text) { return {text, text}; }
Cell IntegerCell(int64_t number) { return {absl::StrCat(number), number}; }
Cell CountCell(int64_t count) { return {FormatCount(count), count}; }
Cell SizeCell(int64_t bytes) { return {FormatSize(bytes), bytes}; }
Cell RealCell(double number) { return {absl::StrFormat("%.4g", number), number}; }
Cell FixedCell(double number) { return {absl::StrFormat("%.2f", number), number}; }
Cell PercentCell(double share) { return {absl::StrFormat("%.2f%%", 100 * share), share}; }

Table Table::Facts(std::string key, const std::vector<std::pair<Column, Cell>>& facts) {
  Table table = {.key = std::move(key), .is_facts = true};
  std::vector<Cell>& row = table.rows.emplace_back();
  for (const auto& [column, cell] : facts) {
    table.columns.push_back(column);
    row.push_back(cell);
  }
  return table;
}

bool Table::HoldsNumbers(size_t column) const {
  return std::ranges::any_of(rows, [&](const std::vector<Cell>& row) {
    return std::holds_alternative<int64_t>(row[column].value) ||
           std::holds_alternative<double>(row[column].value);
  });
}

std::string TablesAsText(std::span<const Table> tables) {
  std::vector<std::string> paragraphs;
  for (const Table& table : tables) {
    if (!table.rows.empty()) paragraphs.push_back(AsText(table));
    if (!table.note.empty()) paragraphs.push_back(table.note + "\n");
  }
  return absl::StrJoin(paragraphs, "\n");
}

}  // namespace assay
