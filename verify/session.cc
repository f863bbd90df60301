#include "verify/session.h"

#include "base/status.h"
#include "kernels/open_backend.h"

namespace assay {

absl::StatusOr<std::unique_ptr<Session>> Session::Open(const SessionOptions& options) {
  std::unique_ptr<Session> session(new Session(options));
  ASSAY_ASSIGN_OR_RETURN(session->file_, GgufReader::Open(options.model));
  ASSAY_ASSIGN_OR_RETURN(session->device_, OpenDevice(options.device));
  ASSAY_ASSIGN_OR_RETURN(session->backend_, OpenBackend(session->device_, session->pool_));
  return session;
}

absl::StatusOr<const Model*> Session::model() {
  if (model_ == nullptr) {
    ASSAY_ASSIGN_OR_RETURN(model_, Model::Load(*file_, *backend_));
  }
  return model_.get();
}

absl::StatusOr<const Tokenizer*> Session::tokenizer() {
  if (!tokenizer_) tokenizer_ = LoadTokenizer(file_->metadata());
  ASSAY_RETURN_IF_ERROR(tokenizer_->status());
  return &**tokenizer_;
}

absl::StatusOr<std::unique_ptr<Context>> Session::NewContext(int64_t capacity) {
  ASSAY_ASSIGN_OR_RETURN(const Model* loaded, model());
  return Context::Create(*loaded, capacity, batch_);
}

absl::StatusOr<Tokenizer> LoadTokenizer(const Metadata& metadata) {
  if (Tokenizer::IsPresent(metadata)) return Tokenizer::Load(metadata);
  return InvalidInput("the model has no tokenizer, so it works only with token ids");
}

}  // namespace assay
