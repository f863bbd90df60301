// JSON for reports and files. This header is slow to compile, so keep it out of other headers.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace assay {

using Json = nlohmann::ordered_json;

// Indented ASCII with a final newline. Lists of plain values fill their lines, and small flat
// objects take one. Bytes that are not UTF-8 become U+FFFD.
std::string FormatJson(const Json& json);

// Without the library's own code in brackets, and cut short.
std::string DescribeJsonError(const std::exception& error);

// Adds a key that is known to be new. operator[] would search all the others first.
inline void AppendMember(Json& object, const std::string& key, Json value) {
  object.get_ref<Json::object_t&>().emplace_back(key, std::move(value));
}

}  // namespace assay
