// How the blocks of a chain hand each other activations. A mailbox starts out as kNoMail, and a
// reader tries again until each of its values is something else. That takes one trip through the L2
// cache, where a barrier between the blocks takes three.
#pragma once

#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/stages.h"

namespace assay::cuda {

constexpr uint32_t kNoMail = 0xffffffff;  // A NaN.

ASSAY_DEVICE void Post(float* to, float value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(min(ToBits(value), kNoMail - 1))
               : "memory");
}

// As PlainReader, for values that may be in a mailbox.
struct MailReader {
  bool mailed;

  static ASSAY_DEVICE float Load(const float* from) {
    float value;
    asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];" : "=f"(value) : "l"(from) : "memory");
    return value;
  }

  static ASSAY_DEVICE float4 LoadFour(const float* from) {
    float4 four;
    asm volatile("ld.relaxed.gpu.global.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
                 : "l"(from)
                 : "memory");
    return four;
  }

  template <int kCount, typename Reload>
  ASSAY_DEVICE void Await(const float (&values)[kCount], Reload reload) const {
    while (mailed) {
      uint32_t top = 0;
#pragma unroll
      for (const float value : values) top = max(top, ToBits(value));
      if (!__any_sync(kAllLanes, top == kNoMail)) return;
      if (top == kNoMail) reload();
    }
  }
};

// Where a stage finds the value that an output had, and leaves the new one.
class Output {
 public:
  ASSAY_DEVICE Output(const ChainArguments& chain, const Outlet& outlet, float* out)
      : mailbox_(chain.mailbox), outlet_(outlet), out_(out) {}

  ASSAY_DEVICE const float* old() const {
    return outlet_.old_at >= 0 ? mailbox_ + outlet_.old_at : out_;
  }
  ASSAY_DEVICE MailReader reader() const { return {outlet_.old_at >= 0}; }

  ASSAY_DEVICE void Store(int64_t at, float value) const {
    if (outlet_.mail_at >= 0) Post(mailbox_ + outlet_.mail_at + at, value);
    if (!outlet_.superseded) out_[at] = value;
  }

 private:
  float* mailbox_;
  const Outlet& outlet_;
  float* out_;
};

}  // namespace assay::cuda
