#pragma once

#include "kernels/cpu/attention_kernels.h"
#include "kernels/cpu/latent_kernels.h"
#include "kernels/cpu/product_kernels.h"
#include "kernels/cpu/row_kernels.h"

namespace assay::cpu {

struct Kernels {
  ProductKernels products;
  AttentionKernels attention;
  LatentKernels latent;
  RowKernels rows;
};

// Those of the machine's best instruction set. Null if none will do.
const Kernels* PlainKernels();

// AVX2 and NEON may come with an instruction for products of bytes: AVX-VNNI and DotProd. No
// Highway target stands for just that, so their kernels are compiled a second time. Null unless the
// best instruction set is one of those two, and has its extension.
const Kernels* ExtendedKernels();

}  // namespace assay::cpu
