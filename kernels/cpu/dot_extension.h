// AVX2 and NEON may come with an instruction for products of bytes: AVX-VNNI and DotProd. No
// Highway target stands for just that, so the kernels that gain from it are compiled a second time.
#pragma once

#include "kernels/cpu/attention_kernels.h"
#include "kernels/cpu/latent_kernels.h"
#include "kernels/cpu/product_kernels.h"

namespace assay::cpu {

struct DotKernels {
  const ProductKernels* products;
  const AttentionKernels* attention;
  const LatentKernels* latent;
};

// Null unless the machine's best instruction set is one of those two, and has its extension.
const DotKernels* ExtendedKernels();

}  // namespace assay::cpu
