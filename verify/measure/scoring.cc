#include "verify/measure/scoring.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "runtime/divergence.h"
#include "runtime/tokenizer/vocabulary.h"
#include "verify/measure/text.h"

namespace assay::measure {
namespace {

constexpr char kReference[] = "the reference";

// Two models take turns of this many rows, so that memory does not grow with the chunk.
constexpr int kTurnRows = 256;

// Consecutive tokens of a chunk, of which the last `rows` are scored.
struct Turn {
  std::span<const int32_t> tokens;
  int rows = 0;
  int64_t first_row = 0;       // Among all scored tokens.
  int64_t first_position = 0;  // Of that row, in the text.
};

struct Row {
  size_t index = 0;  // Within the turn.
  LogSoftmax logs;
  int32_t likeliest = 0;
  int worker = 0;
};

class Scorer {
 public:
  Scorer(Session& session, const TextChunks& text, const Counterpart& counterpart)
      : session_(session),
        text_(text),
        other_(counterpart),
        tally_(counterpart.reference != nullptr || counterpart.base != nullptr) {}

  absl::Status Prepare() {
    ASSAY_ASSIGN_OR_RETURN(const Model* model, session_.model());
    vocabulary_ = model->vocabulary();
    if (other_.base != nullptr) {
      ASSAY_RETURN_IF_ERROR(WithContext(CheckSize(other_.base->vocabulary()), kReference));
    }
    if (other_.reference != nullptr) {
      ASSAY_RETURN_IF_ERROR(WithContext(PrepareReference(), kReference));
    }
    ASSAY_ASSIGN_OR_RETURN(context_, session_.NewContext(text_.length, 0));
    const int all_rows = ScoredPerChunk(text_.length);
    turn_rows_ = other_.reference != nullptr ? std::min(kTurnRows, all_rows) : all_rows;
    const size_t kept = other_.reference != nullptr ? turn_rows_ : session_.pool().size();
    // Left as it comes, so that rows which are never used take no memory.
    logs_ = std::make_unique_for_overwrite<float[]>(kept * vocabulary_);
    reference_likeliest_.resize(turn_rows_);
    return absl::OkStatus();
  }

  absl::Status RunChunk(int index) {
    const std::vector<int32_t> tokens = text_.Chunk(index);
    context_->Rewind(0);
    if (reference_ != nullptr) reference_->Rewind(0);
    const int all_rows = ScoredPerChunk(text_.length);
    for (int done = 0; done < all_rows; done += turn_rows_) {
      const int rows = std::min(turn_rows_, all_rows - done);
      const int first = FirstScored(text_.length) + done;
      ASSAY_RETURN_IF_ERROR(
          RunTurn({std::span(tokens).first(first + rows).subspan(context_->position()), rows,
                   int64_t{index} * all_rows + done, int64_t{index} * text_.length + first}));
    }
    return absl::OkStatus();
  }

  Figures Finish() && { return std::move(tally_).Finish(); }

 private:
  absl::Status CheckSize(int vocabulary) const {
    if (vocabulary == vocabulary_) return absl::OkStatus();
    return InvalidInput("it has a vocabulary of %d, and the model one of %d", vocabulary,
                        vocabulary_);
  }

  absl::Status PrepareReference() {
    Session& reference = *other_.reference;
    ASSAY_RETURN_IF_ERROR(CheckSameTokens(reference.file().metadata(), session_.file().metadata()));
    ASSAY_ASSIGN_OR_RETURN(const Model* model, reference.model());
    ASSAY_RETURN_IF_ERROR(CheckSize(model->vocabulary()));
    ASSAY_ASSIGN_OR_RETURN(reference_, reference.NewContext(text_.length, 0));
    return absl::OkStatus();
  }

  std::span<float> Logs(size_t index) {
    return {&logs_[index * vocabulary_], static_cast<size_t>(vocabulary_)};
  }

  // Visits rows in parallel, and gives the error of the first that fails.
  absl::Status ForEachRow(Context& context, const Turn& turn,
                          absl::FunctionRef<absl::Status(const Row&)> visit) {
    const size_t unscored = turn.tokens.size() - turn.rows;
    const auto sink = [&](size_t first, std::span<const float> logits,
                          std::span<const int32_t> likeliest) {
      std::vector<absl::Status> outcomes(likeliest.size());
      session_.pool().ParallelFor(std::ssize(likeliest), [&](int64_t i, int worker) {
        const LogSoftmax logs(logits.subspan(i * vocabulary_, vocabulary_));
        outcomes[i] = visit({first - unscored + i, logs, likeliest[i], worker});
      });
      const auto failure = std::ranges::find_if_not(outcomes, &absl::Status::ok);
      return failure == outcomes.end() ? absl::OkStatus() : *failure;
    };
    return context.Evaluate(turn.tokens, unscored, sink);
  }

  absl::Status RunTurn(const Turn& turn) {
    if (reference_ != nullptr) {
      const auto keep = [&](const Row& row) {
        row.logs.Write(Logs(row.index));
        reference_likeliest_[row.index] = row.likeliest;
        return absl::OkStatus();
      };
      ASSAY_RETURN_IF_ERROR(WithContext(ForEachRow(*reference_, turn, keep), kReference));
    }
    std::vector<TokenScore> scores(turn.rows);
    ASSAY_RETURN_IF_ERROR(ForEachRow(
        *context_, turn, [&](const Row& row) { return Score(turn, row, scores[row.index]); }));
    for (int i = 0; i < turn.rows; ++i) tally_.Add(turn.first_position + i, scores[i]);
    return absl::OkStatus();
  }

  absl::Status Score(const Turn& turn, const Row& row, TokenScore& score) {
    const int32_t next = text_.tokens[turn.first_position + row.index + 1];
    const int64_t number = turn.first_row + static_cast<int64_t>(row.index);
    const std::span<float> logs = Logs(reference_ != nullptr ? row.index : row.worker);
    score.log_probability = row.logs.At(next);
    if (other_.new_base != nullptr) return other_.new_base->WriteRow(number, row.logs, logs);
    if (other_.base != nullptr) {
      ASSAY_ASSIGN_OR_RETURN(const int32_t likeliest, other_.base->ReadRow(number, logs));
      score.same_likeliest = likeliest == row.likeliest;
      score.divergence = row.logs.PartialDivergenceFrom(logs, -kBaseRange);
    } else if (reference_ != nullptr) {
      score.same_likeliest = reference_likeliest_[row.index] == row.likeliest;
      score.divergence = row.logs.DivergenceFrom(logs);
    } else {
      return absl::OkStatus();
    }
    score.reference_log_probability = logs[next];
    return absl::OkStatus();
  }

  Session& session_;
  const TextChunks& text_;
  Counterpart other_;
  Tally tally_;
  int vocabulary_ = 0;
  int turn_rows_ = 0;
  std::unique_ptr<Context> context_, reference_;
  // A reference model's rows for one turn, or else a row for each worker.
  std::unique_ptr<float[]> logs_;
  std::vector<int32_t> reference_likeliest_;
};

}  // namespace

absl::StatusOr<Figures> ScoreText(Session& session, const TextChunks& text,
                                  const Counterpart& counterpart,
                                  absl::FunctionRef<void()> after_chunk) {
  Scorer scorer(session, text, counterpart);
  ASSAY_RETURN_IF_ERROR(scorer.Prepare());
  ASSAY_RETURN_IF_ERROR(CheckFits(text, session));
  for (int index = 0; index < text.count(); ++index) {
    ASSAY_RETURN_IF_ERROR(scorer.RunChunk(index));
    after_chunk();
  }
  return std::move(scorer).Finish();
}

}  // namespace assay::measure
