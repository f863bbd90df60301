// tests/oracles/ holds the formats to real templates. This checks what needs none.
#include "runtime/chat/chat_format.h"

#include "tests/support/status_matchers.h"

namespace assay {
namespace {

using enum Message::Role;

Metadata WithTemplate(const std::string& text) {
  Metadata metadata;
  metadata.Set("tokenizer.chat_template", text);
  return metadata;
}

std::string Rendered(const Metadata& metadata, const ChatOptions& options,
                     const std::vector<Message>& messages = {{kUser, "u"}}) {
  const absl::StatusOr<ChatFormat> format = ChatFormat::For(metadata, options);
  const auto text = format.ok() ? format->Render(messages) : format.status();
  return text.value_or(std::string(text.status().message()));
}

TEST(ChatFormat, PlacesTheSystemMessageAndDropsEarlierReasoning) {
  const std::vector<Message> chat = {
      {kSystem, "s"}, {kUser, "u"}, {kAssistant, "<think>t</think>\na "}, {kUser, "v"}};
  EXPECT_EQ(Rendered({}, {"Qwen3", false}, chat),
            "<|im_start|>system\ns<|im_end|>\n<|im_start|>user\nu<|im_end|>\n"
            "<|im_start|>assistant\na <|im_end|>\n<|im_start|>user\nv<|im_end|>\n"
            "<|im_start|>assistant\n<think>\n\n</think>\n\n");
  EXPECT_EQ(Rendered({}, {"mistral-v3"}, chat),
            "<s>[INST] u[/INST] <think>t</think>\na</s>[INST] s\n\nv[/INST]");
  EXPECT_EQ(Rendered({}, {"gemma4", true}),
            "<bos><|turn>system\n<|think|>\n<turn|>\n<|turn>user\nu<turn|>\n<|turn>model\n");
}

TEST(ChatFormat, ReadsADefaultSystemMessageFromTheTemplateOrRefusesIt) {
  for (const std::string line_break : {"\n", "\r\n", "\\n"}) {
    EXPECT_THAT(
        Rendered(WithTemplate("{{ \"<|im_start|>system" + line_break + "Hi.<|im_end|>\" }}"), {}),
        testing::StartsWith("<|im_start|>system\nHi.<|im_end|>\n<|im_start|>user\n"));
  }
  EXPECT_ERROR(ChatFormat::For(WithTemplate("'<|im_start|>system\nIt is ' + day + '<|im_end|>'")),
               "not one that Assay knows; give a raw prompt, or name a chat format: chatml,");
}

TEST(ChatFormat, WithoutATemplateTheSpecialTokensDecide) {
  Metadata metadata;
  metadata.Set("general.architecture", "deepseek4");
  metadata.Set("tokenizer.ggml.token_type", std::vector<int32_t>{1, 3});
  const auto name_for = [&](const std::string& normal, const std::string& special) {
    metadata.Set("tokenizer.ggml.tokens", std::vector{normal, special});
    const absl::StatusOr<ChatFormat> format = ChatFormat::For(metadata);
    return std::string(format.ok() ? format->name() : format.status().message());
  };
  EXPECT_EQ(name_for("a", "<｜User｜>"), "deepseek4");
  EXPECT_EQ(name_for("a", "<|start_header_id|>"), "llama3");
  EXPECT_THAT(name_for("<|im_start|>", "</s>"), testing::HasSubstr("no chat template"));
}

TEST(ChatFormat, RefusesWhatAFormatCannotSay) {
  using testing::HasSubstr;
  EXPECT_THAT(Rendered({}, {"alpaca"}), HasSubstr("no chat format \"alpaca\""));
  EXPECT_THAT(Rendered({}, {"llama3", true}), HasSubstr("no thinking"));
  EXPECT_THAT(Rendered({}, {"mistral-v0"}, {{kSystem, "s"}, {kUser, "u"}}), HasSubstr("no system"));
  EXPECT_THAT(Rendered({}, {"chatml"}, {}), HasSubstr("take turns"));
  EXPECT_THAT(Rendered({}, {"chatml"}, {{kUser, "u"}, {kAssistant, "a"}}), HasSubstr("take turns"));
}

TEST(WithoutReasoning, KeepsOnlyWhatFollowsAFinishedThought) {
  EXPECT_EQ(WithoutReasoning("", "<think>4?</think>\n\n5"), "5");
  EXPECT_EQ(WithoutReasoning("<think>", "4?</think>5"), "5");
  EXPECT_EQ(WithoutReasoning("", "<|channel>thought\n4?<channel|>5"), "5");
  EXPECT_EQ(WithoutReasoning("</think>", "5"), "5");
  EXPECT_EQ(WithoutReasoning("<think>", "4?"), "");
  EXPECT_EQ(WithoutReasoning("", "<think>4?"), "");
  EXPECT_EQ(WithoutReasoning("", "<|channel>thought\n4?"), "");
}

}  // namespace
}  // namespace assay
