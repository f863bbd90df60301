assay_test(tokenizer
  SOURCES tokenizer_test.cc unicode_test.cc vectors_test.cc word_splitter_test.cc
  DEPS assay_tokenizer PkgConfig::utf8proc PkgConfig::zstd)
