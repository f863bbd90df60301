// The self-test's cases, in groups that each have one stored hash.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/random.h"
#include "kernels/cases/op_cases.h"
#include "kernels/device.h"

namespace assay::selftest {

struct Outcome {
  std::string label;  // The case's sizes, for people.
  uint64_t hash = 0;
};

// One run of a group on a device.
struct Trial {
  Backend& backend;
  const Device& device;
  std::string scratch_file;
  Random random;
  std::vector<Outcome> outcomes;

  void Add(std::string label, std::span<const std::byte> result);
  void Add(std::string label, OpResult result);
};

struct Group {
  std::string name;  // Seeds its inputs, so that a change to one group moves no other's hash.
  std::function<absl::Status(Trial&)> run;
};

using Groups = std::vector<Group>;

// Makes a group's `run` of cases that report a failed device by throwing, as op_cases.h has it.
std::function<absl::Status(Trial&)> Catching(std::function<void(Trial&)> cases);

// The `turn`-th of some choices, which repeat.
template <typename T>
T InTurn(int turn, std::initializer_list<T> choices) {
  return choices.begin()[turn % choices.size()];
}

void AddProductGroups(Groups& groups);
void AddRowGroups(Groups& groups);
void AddAttentionGroups(Groups& groups);
void AddEncoderGroups(Groups& groups);
void AddModelGroups(Groups& groups);

Groups AllGroups();

}  // namespace assay::selftest
