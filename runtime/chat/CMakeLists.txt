assay_library(chat SOURCES chat_format.cc layouts.cc recognize.cc DEPS assay_tokenizer)
