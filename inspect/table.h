// Reports are tables, made once and shown as text, JSON or HTML.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace assay {

// By default it is unknown: "-" to people and null in JSON.
struct Cell {
  std::string text = "-";  // Not yet escaped.
  std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
               std::vector<double>>
      value;
};

Cell TextCell(const std::string& text);
Cell IntegerCell(int64_t number);
Cell CountCell(int64_t count);  // "124.4M"
Cell SizeCell(int64_t bytes);   // "4.58 GiB"
Cell RealCell(double number);   // Four digits.
Cell FixedCell(double number);  // Two decimals.
Cell PercentCell(double share);

struct Column {
  std::string heading;  // Empty for a column that only JSON has.
  std::string key;
};

struct Table {
  // One row, shown as a line for each column, and as an object in JSON.
  static Table Facts(std::string key, const std::vector<std::pair<Column, Cell>>& facts);

  bool HoldsNumbers(size_t column) const;

  std::string key;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  std::string note;  // Our own words, below the table.
  bool is_facts = false;
};

// Safe for a terminal. Tables without rows are left out.
std::string TablesAsText(std::span<const Table> tables);

// An object with a member for each table.
std::string TablesAsJson(std::span<const Table> tables);

}  // namespace assay
