#include "base/thread_pool.h"

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <vector>

namespace assay {
namespace {

// Short loops in a row are where a late worker could join the wrong one.
TEST(ThreadPool, RunsEachIndexOnceAndKeepsWorkersApart) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<bool>> busy(pool.size());
    for (int loop = 0; loop < 20000; ++loop) {
      std::vector<int> visits(loop % 11);
      pool.ParallelFor(std::ssize(visits), [&](int64_t index, int worker) {
        EXPECT_FALSE(busy.at(worker).exchange(true));
        ++visits.at(index);
        busy[worker] = false;
      });
      ASSERT_THAT(visits, testing::Each(1)) << threads << " threads, loop " << loop;
    }
  }
}

TEST(ThreadPool, WakesAllWorkersAndWaitsForTheSlowest) {
  constexpr std::chrono::milliseconds kLongerThanAnySpin(20);
  ThreadPool pool(4);
  for (int loop = 0; loop < 3; ++loop) {
    std::this_thread::sleep_for(kLongerThanAnySpin);
    std::latch together(pool.size());
    std::vector<int> finished(pool.size());
    pool.ParallelFor(pool.size(), [&](int64_t /*index*/, int worker) {
      together.arrive_and_wait();
      if (worker != 0) std::this_thread::sleep_for(kLongerThanAnySpin);
      ++finished[worker];
    });
    EXPECT_THAT(finished, testing::Each(1));
  }
}

}  // namespace
}  // namespace assay
