// What an audit finds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/audit/judge.h"
#include "verify/audit/problem.h"
#include "verify/audit/reply.h"

namespace assay::audit {

// Sums over replies, on the client's clock.
class Speed {
 public:
  void Add(const EngineReply& reply, int tokens);

  // After the first text if the replies were streamed, and else with the time for the prompt.
  std::optional<double> tokens_per_second() const;
  // Of streamed replies, on average.
  std::optional<double> first_token_seconds() const;

 private:
  struct Sums {
    int replies = 0;
    double tokens = 0;
    double seconds = 0;
  };

  Sums whole_;
  Sums streamed_;
  double waited_seconds_ = 0;
};

struct CheckOutcome {
  std::string name;
  std::vector<Problem> problems;
  std::vector<std::string> notes;
  double seconds = 0;
};

struct CaseOutcome : CheckOutcome {
  // What sets a request apart, to tell what the failed ones share.
  struct Traits {
    int prompt_tokens = 0;
    bool is_later_turn = false;
    bool is_chat = false;
    bool failed = false;
  };

  std::string request_hash;
  std::vector<std::string> replies;  // One for each turn of the first timed run.
  std::vector<Traits> requests;      // Empty if the case was not run.
  Tally tally;
  Speed speed;
  std::optional<double> recorded_tokens_per_second;
};

struct Outcome {
  std::string endpoint;
  std::string served_model;
  std::optional<Limits> limits;  // Nothing if no reference was run.
  CheckOutcome engine = {"engine"};
  std::vector<CaseOutcome> cases;
  CheckOutcome overall = {"all-tokens"};
  Tally tally;
  Speed speed;

  std::vector<const CheckOutcome*> checks() const;
  bool passed() const;
  bool has_wrong_reply() const;

  // Empty if all passed; otherwise what broke, and what the failed requests share.
  std::string Verdict() const;
};

// Of the replies, with a zero byte between two.
std::string ResponseHash(const std::vector<std::string>& replies);

// Where two lists of replies part, as in `from byte 7 of turn 2: "abc" against "xyz"`.
std::string FirstDifference(const std::vector<std::string>& first,
                            const std::vector<std::string>& second);

}  // namespace assay::audit
