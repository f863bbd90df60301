#include "quantize/calibrate/slab_rounder.h"

#include <algorithm>
#include <numeric>

namespace assay::calibrate {
namespace {

using Into = MultiplyOp::Into;

// Rows have nothing to do with one another, so this changes no byte.
constexpr int64_t kSlabWeights = 1 << 24;

std::vector<RowEncoder> EncodersFor(const Workplace& place, const RoundingJob& job) {
  std::vector<RowEncoder> encoders;
  encoders.reserve(place.pool.size());
  for (int i = 0; i < place.pool.size(); ++i)
    encoders.emplace_back(place, job.tensor, job.type, job.codebooks);
  return encoders;
}

// The error of a row is |aim - U change|^2, where `change` is the rounded row less the original.
// The aim is what would undo the drift. Matrices here are [the metric's columns][the slab's rows].
class SlabRounder {
 public:
  SlabRounder(const Workplace& place, const RoundingJob& job, const Moments& moments,
              const Metric& metric)
      : place_(place),
        job_(job),
        moments_(moments),
        metric_(metric),
        format_(GroupFormatOf(job.type, place.effort, job.codebooks)),
        kernels_(place.device.kind == Device::Kind::kScalar ? ScalarPanelKernels()
                                                            : SimdPanelKernels()),
        encoders_(EncodersFor(place, job)),
        size_(metric.size()),
        rows_(static_cast<int>(job.runs.size()) * kTileRows),
        arena_(place.backend),
        changes_(arena_.Allocate<float>(Area(size_))),
        misses_(arena_.Allocate<float>(Area(size_))),
        work_(arena_.Allocate<float>(Area(kPanelColumns))),
        originals_(job.runs.size()),
        tiles_(job.runs.size()),
        panel_(Area(kPanelColumns)) {}

  // Adds each run's error to `errors`, unless that is empty.
  absl::Status Run(bool refits, std::span<double> errors) {
    ASSAY_RETURN_IF_ERROR(arena_.status());
    ASSAY_RETURN_IF_ERROR(ReadOriginals());
    if (moments_.drift.width > 0) Aim();
    for (int first = (size_ - 1) / kPanelColumns * kPanelColumns; first >= 0;
         first -= kPanelColumns)
      ASSAY_RETURN_IF_ERROR(RoundPanel(first));
    for (int first = 0; refits && format_ && first < size_; first += kPanelColumns)
      ASSAY_RETURN_IF_ERROR(RefitPanel(first));
    if (job_.out != nullptr && format_) {
      ForEachRun([&](int64_t run) {
        PackRows(*format_, tiles_[run], metric_.places, job_.runs[run].count, RowOut(run, 0));
      });
    }
    return errors.empty() ? absl::OkStatus() : SumErrors(errors);
  }

 private:
  size_t Area(int columns) const { return size_t{1} * columns * rows_; }
  std::byte* RowOut(int64_t run, int row) const {
    return job_.out + (job_.runs[run].first + row) * RowBytes(job_.type, size_);
  }

  void ForEachRun(absl::FunctionRef<void(int64_t run)> task) const {
    place_.pool.ParallelFor(std::ssize(job_.runs), [&](int64_t run, int /*worker*/) { task(run); });
  }

  // out = into(out, left * right), where `left` is [rows][depth] or, if `transposed`, the reverse.
  void Multiply(float* out, Into into, MultiplyOp::Operand left, bool transposed, int rows,
                int depth, const float* right) const {
    place_.backend.Multiply({.left = {left.values, transposed ? left.term_stride : 1},
                             .right = {right, rows_},
                             .left_row_stride = transposed ? 1 : left.term_stride,
                             .rows = rows,
                             .columns = rows_,
                             .depth = depth,
                             .into = into,
                             .out = out,
                             .out_stride = rows_});
  }

  MultiplyOp::Operand Factor(int row, int column) const {
    return {metric_.Factor(row, column), size_};
  }
  MultiplyOp::Operand Inverse(int first) const { return {metric_.Inverse(first), kPanelColumns}; }

  absl::Status ReadOriginals() {
    return place_.TryEach(std::ssize(job_.runs), [&](int64_t run, int worker) -> absl::Status {
      ASSAY_ASSIGN_OR_RETURN(const auto rows, encoders_[worker].Read(job_.runs[run]));
      std::vector<Across>& tile = originals_[run];
      tile.resize(size_);
      for (int i = 0; i < size_; ++i) {
        for (int row = 0; row < job_.runs[run].count; ++row)
          tile[i][row] = rows[int64_t{row} * size_ + metric_.order[i]];
      }
      if (format_) {
        tiles_[run] = {std::vector<Across>(size_), std::vector<Across>(size_),
                       std::vector<GroupScales>(size_ / format_->group_size)};
      }
      return absl::OkStatus();
    });
  }

  // Solves U' aim = the sum of input * drift of the output. Part of that sum is chance, the more
  // so with few samples, and so only part of it is followed.
  void Aim() {
    constexpr float kSamplesPerColumn = 10;  // At which half is followed.
    const auto samples = static_cast<float>(moments_.samples);
    const float trust = samples / (samples + kSamplesPerColumn * static_cast<float>(size_));
    const bool of_outputs = moments_.drift.of_outputs;
    for (int first = 0; first < size_; first += kPanelColumns) {
      ForEachRun([&](int64_t run) {
        const RowRun rows = job_.runs[run];
        for (int64_t i = first; i < first + metric_.Width(first); ++i) {
          float* to = &panel_[(i - first) * rows_ + run * kTileRows];
          for (int row = 0; row < kTileRows; ++row) {
            const int64_t at = metric_.order[i] * int64_t{moments_.drift.width} + rows.first + row;
            to[row] = row >= rows.count ? 0
                      : of_outputs      ? moments_.drifts[at] * metric_.gain * trust
                                        : originals_[run][i][row] * trust;
          }
        }
      });
      place_.Write((of_outputs ? misses_ : changes_) + Area(first), panel_,
                   Area(metric_.Width(first)));
    }
    if (!of_outputs)
      Multiply(misses_, Into::kReplace, {metric_.drifts, size_}, false, size_, size_, changes_);
    for (int first = 0; first < size_; first += kPanelColumns) {
      const int width = metric_.Width(first);
      float* own = misses_ + Area(first);
      Multiply(own, Into::kSubtract, Factor(0, first), true, width, first, misses_);
      Multiply(work_, Into::kReplace, Inverse(first), true, width, width, own);
      place_.backend.Copy(own, work_, Area(width) * sizeof(float));
    }
  }

  // Hands each run's part of work_ to `step`, and sends what that leaves to `out`.
  absl::Status OnHost(
      int width, float* out,
      absl::FunctionRef<absl::Status(int64_t run, int worker, Across* columns)> step) {
    ASSAY_ASSIGN_OR_RETURN(const auto work, place_.Read(work_, Area(width)));
    ASSAY_RETURN_IF_ERROR(place_.TryEach(std::ssize(job_.runs), [&](int64_t run, int worker) {
      Across columns[kPanelColumns];
      for (int i = 0; i < width; ++i)
        std::copy_n(&work[Area(i) + run * kTileRows], kTileRows, columns[i].data());
      absl::Status status = step(run, worker, columns);
      for (int i = 0; i < width; ++i)
        std::ranges::copy(columns[i], &panel_[Area(i) + run * kTileRows]);
      return status;
    }));
    place_.Write(out, panel_, Area(width));
    return absl::OkStatus();
  }

  Panel PanelOf(int64_t run, int first) {
    return {*format_, metric_.panels[first / kPanelColumns], tiles_[run], first,
            metric_.Width(first)};
  }

  absl::Status RoundPanel(int first) {
    const int width = metric_.Width(first), next = first + width;
    float* own = misses_ + Area(first);
    Multiply(own, Into::kSubtract, Factor(first, next), false, width, size_ - next,
             changes_ + Area(next));
    Multiply(work_, Into::kReplace, Inverse(first), false, width, width, own);
    ASSAY_RETURN_IF_ERROR(
        OnHost(width, changes_ + Area(first), [&](int64_t run, int worker, Across* weights) {
          const auto add_originals = [&](float sign) {
            for (int i = 0; i < width; ++i) {
              for (int row = 0; row < kTileRows; ++row)
                weights[i][row] += sign * originals_[run][first + i][row];
            }
          };
          add_originals(1);
          absl::Status status;
          if (format_) {
            kernels_.round(PanelOf(run, first), weights);
          } else {
            status = EncodePanel(run, first, encoders_[worker], weights);
          }
          add_originals(-1);
          return status;
        }));
    Multiply(own, Into::kSubtract, Factor(first, first), false, width, width,
             changes_ + Area(first));
    return absl::OkStatus();
  }

  // Other types get feedback between panels, but none within one.
  absl::Status EncodePanel(int64_t run, int first, RowEncoder& encoder, Across* weights) const {
    const int width = metric_.Width(first), block_size = FindType(job_.type)->block_size;
    const int rows = job_.runs[run].count;
    const auto place = [&](int i) {
      return i / block_size * block_size + metric_.order[first + i] % block_size;
    };
    std::vector<float> targets(size_t{1} * rows * width), importances(width);
    for (int i = 0; i < width; ++i) {
      importances[place(i)] = metric_.panels[first / kPanelColumns].own_squares[i];
      for (int row = 0; row < rows; ++row) targets[row * width + place(i)] = weights[i][row];
    }
    ASSAY_ASSIGN_OR_RETURN(const auto bytes, encoder.Encode(targets, width, importances));
    for (int i = 0; i < width; ++i) {
      for (int row = 0; row < rows; ++row) weights[i][row] = targets[row * width + place(i)];
    }
    for (int row = 0; job_.out != nullptr && row < rows; ++row) {
      for (int i = 0; i < width; i += block_size) {
        const int column = metric_.order[first + i] / block_size * block_size;
        std::copy_n(&bytes[RowBytes(job_.type, row * width + i)], RowBytes(job_.type, block_size),
                    RowOut(run, row) + RowBytes(job_.type, column));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RefitPanel(int first) {
    const int width = metric_.Width(first), next = first + width;
    Multiply(work_, Into::kReplace, Factor(0, first), true, width, next, misses_);
    ASSAY_RETURN_IF_ERROR(OnHost(width, work_, [&](int64_t run, int /*worker*/, Across* slopes) {
      kernels_.refit(PanelOf(run, first), slopes);
      return absl::OkStatus();
    }));
    Multiply(misses_, Into::kSubtract, Factor(0, first), false, next, width, work_);
    return absl::OkStatus();
  }

  absl::Status SumErrors(std::span<double> errors) const {
    ASSAY_ASSIGN_OR_RETURN(const auto misses, place_.Read(misses_, Area(size_)));
    ForEachRun([&](int64_t run) {
      for (int i = 0; i < size_; ++i) {
        for (const float miss : misses.subspan(Area(i) + run * kTileRows, job_.runs[run].count))
          errors[run] += miss * miss;
      }
    });
    return absl::OkStatus();
  }

  const Workplace& place_;
  const RoundingJob& job_;
  const Moments& moments_;
  const Metric& metric_;
  const std::optional<GroupFormat> format_;
  const PanelKernels kernels_;
  std::vector<RowEncoder> encoders_;
  const int size_, rows_;

  Arena arena_;
  float* changes_;
  float* misses_;  // The aim, less U change for the panels so far.
  float* work_;    // One panel.

  std::vector<std::vector<Across>> originals_;  // For each run, as are the tiles.
  std::vector<RowTile> tiles_;
  std::vector<float> panel_;
};

}  // namespace

Layout LayoutOf(TensorType type) {
  if (const auto format = GroupFormatOf(type, Effort::kFast, {}))
    return {format->block_size, format->group_size};
  const int size = FindType(type)->block_size;
  return {size, std::min(size, 32)};
}

absl::StatusOr<double> RoundWithFeedback(const Workplace& place, const RoundingJob& job,
                                         const Moments& moments, const Metric& metric,
                                         bool refits) {
  const size_t slab_runs = RoundUp(DivideUp(kSlabWeights / kTileRows, metric.size()), 16);
  std::vector<double> errors(job.runs.size());
  for (size_t first = 0; first < job.runs.size(); first += slab_runs) {
    RoundingJob slab = job;
    slab.runs = job.runs.subspan(first, std::min(slab_runs, job.runs.size() - first));
    const std::span<double> wanted =
        std::span(errors).subspan(first, job.out != nullptr ? 0 : slab.runs.size());
    ASSAY_RETURN_IF_ERROR(SlabRounder(place, slab, moments, metric).Run(refits, wanted));
  }
  return std::accumulate(errors.begin(), errors.end(), 0.0) / metric.gain;
}

absl::StatusOr<double> RoundPlainly(const Workplace& place, const RoundingJob& job,
                                    std::span<const float> importances) {
  const auto columns = static_cast<int>(place.source.tensors()[job.tensor].columns());
  std::vector<RowEncoder> encoders = EncodersFor(place, job);
  std::vector<double> errors(job.runs.size());
  ASSAY_RETURN_IF_ERROR(
      place.TryEach(std::ssize(job.runs), [&](int64_t run, int worker) -> absl::Status {
        ASSAY_ASSIGN_OR_RETURN(const auto rows, encoders[worker].Read(job.runs[run]));
        std::vector<float> rounded(rows.begin(), rows.end());
        ASSAY_ASSIGN_OR_RETURN(const auto bytes,
                               encoders[worker].Encode(rounded, columns, importances));
        if (job.out != nullptr) {
          std::ranges::copy(bytes, job.out + job.runs[run].first * RowBytes(job.type, columns));
          return absl::OkStatus();
        }
        for (size_t i = 0; i < rows.size(); ++i) {
          const double miss = rounded[i] - rows[i];
          errors[run] += miss * miss * (importances.empty() ? 1 : importances[i % columns]);
        }
        return absl::OkStatus();
      }));
  return std::accumulate(errors.begin(), errors.end(), 0.0);
}

}  // namespace assay::calibrate
