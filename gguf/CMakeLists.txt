assay_library(gguf
  SOURCES byte_order.cc file_layout.cc foreign_files.cc fork_types.cc format.cc header_parser.cc
          imatrix.cc index.cc layer_range.cc metadata.cc mix_table_format.cc mix_tables.cc
          mix_tensors.cc model_source.cc placement.cc read_options.cc
          reader.cc roles.cc serialize.cc split.cc tensor_type.cc value.cc writer.cc
  DEPS assay_base absl::flat_hash_map absl::flat_hash_set)
