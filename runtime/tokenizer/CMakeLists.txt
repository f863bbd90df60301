assay_library(tokenizer
  SOURCES byte_bpe.cc merge_table.cc pre_tokenizers.cc sentence_piece.cc special_tokens.cc
          tokenizer.cc unicode.cc vocabulary.cc word_splitter.cc
  DEPS assay_gguf
  PRIVATE_DEPS PkgConfig::pcre2 PkgConfig::utf8proc)
