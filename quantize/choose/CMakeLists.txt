assay_library(choose
  SOURCES chooser.cc knapsack.cc menu.cc recipe_writer.cc
  DEPS assay_calibrate assay_quantize)
