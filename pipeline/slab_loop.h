#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/thread_pool.h"
#include "pipeline/slabs.h"

namespace assay {

// Makes passes over the slabs of a plan, in parallel.
class SlabLoop {
 public:
  // `thread` is below the slabs' threads().
  using Task = absl::FunctionRef<absl::Status(const Slabs::Rows& rows, int thread)>;

  SlabLoop(const Slabs& slabs, bool show_progress)
      : slabs_(slabs), show_progress_(show_progress), pool_(slabs.threads()) {}

  // Gives the error of the earliest slab, so that the message does not depend on the threads.
  // The slabs of a studied matrix go to one thread, in order.
  absl::Status Run(const char* activity, Task task);

 private:
  const Slabs& slabs_;
  bool show_progress_;
  ThreadPool pool_;
};

}  // namespace assay
