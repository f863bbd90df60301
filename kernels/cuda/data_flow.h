#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace assay::cuda {

// The part that a chain's mailbox has in an output.
struct Outlet {
  int old_at = -1;          // Where the value is that it combines with.
  int mail_at = -1;         // Where a copy goes.
  bool superseded = false;  // A later stage stores the output.
};

// The blocks of a chain never wait for each other, except for values in its mailbox. This follows
// what its stages read and write, and tells whether another can join them on those terms.
class DataFlow {
 public:
  struct Range {
    Range() = default;
    template <typename T>
    Range(const T* start, int64_t count)
        : first(reinterpret_cast<intptr_t>(start)),
          end(start == nullptr ? 0 : first + count * int64_t{sizeof(T)}) {}

    bool operator==(const Range&) const = default;

    intptr_t first = 0, end = 0;
  };

  struct Result {
    Range range;
    bool mailable = false;  // Each float of the range is stored, through an Outlet.
    bool combines = false;  // With the value that it had.
  };

  explicit DataFlow(int mailbox_floats = 0) : capacity_(mailbox_floats) {}

  bool CanRead(const Range& range) const { return !IsWritten(range) || MailOf(range); }
  bool CanWrite(const Result& result) const;

  // Both return where the range is in the mailbox, if it is.
  std::optional<int> MailOf(const Range& range) const;
  std::optional<int> Read(const Range& range);
  // A later stage may change `outlet`.
  void Write(const Result& result, Outlet& outlet);

  // Later stages cannot read this range, which has been written.
  void Withhold(const Range& range);

  bool HasRoomFor(int floats) const { return used_ + kAlignment + floats <= capacity_; }
  int used() const { return used_; }

 private:
  static constexpr int kAlignment = 4;

  struct Written {
    Range range;
    Outlet* outlet;
    bool mailable;
    // A stage reads what the range held before the chain. Only a value made from that stage's is
    // sure to be stored after that read.
    bool old_is_read;
  };

  bool IsWritten(const Range& range) const;

  int capacity_;
  int used_ = 0;
  std::vector<Range> read_;  // Not from the mailbox.
  std::vector<Written> written_;
};

}  // namespace assay::cuda
