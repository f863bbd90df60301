#include "runtime/chat/layouts.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace assay {
namespace {

using enum ChatLayout::SystemPlace;
using enum ChatLayout::Reasoning;

ChatLayout ChatMl(std::string name, std::optional<std::string> default_system = std::nullopt) {
  const std::string end = "<|im_end|>\n";
  return {.name = std::move(name),
          .system = {"<|im_start|>system\n", end},
          .user = {"<|im_start|>user\n", end},
          .assistant = {"<|im_start|>assistant\n", end},
          .cue = "<|im_start|>assistant\n",
          .default_system = std::move(default_system)};
}

ChatLayout Qwen3() {
  ChatLayout layout = ChatMl("qwen3");
  layout.reasoning = kThinkTags;
  layout.thinking = {.by_default = true, .cue_off = "<think>\n\n</think>\n\n"};
  return layout;
}

ChatLayout Llama2() {
  return {.name = "llama2",
          .system = {"<<SYS>>\n", "\n<</SYS>>\n\n"},
          .user = {"<s>[INST] ", " [/INST]", true},
          .assistant = {" ", " </s>", true},
          .system_place = kFirstUser};
}

ChatLayout Llama3() {
  const auto turn = [](const std::string& role) {
    return ChatLayout::Turn{"<|start_header_id|>" + role + "<|end_header_id|>\n\n", "<|eot_id|>",
                            true};
  };
  return {.name = "llama3",
          .opening = "<|begin_of_text|>",
          .system = turn("system"),
          .user = turn("user"),
          .assistant = turn("assistant"),
          .cue = turn("assistant").before};
}

// Llama 3.2 asks for today's date, and takes this one where there is no clock.
ChatLayout DatedLlama3() {
  ChatLayout layout = Llama3();
  layout.name = "llama3.1";
  layout.system.before += "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n";
  layout.default_system = "";
  return layout;
}

ChatLayout Mistral(std::string name, ChatLayout::SystemPlace place, ChatLayout::Turn user,
                   ChatLayout::Turn assistant, ChatLayout::Turn system = {"", "\n\n"}) {
  return {.name = std::move(name),
          .opening = "<s>",
          .system = std::move(system),
          .user = std::move(user),
          .assistant = std::move(assistant),
          .system_place = place};
}

ChatLayout Gemma4() {
  const std::string end = "<turn|>\n";
  return {.name = "gemma4",
          .opening = "<bos>",
          .system = {"<|turn>system\n", end, true},
          .user = {"<|turn>user\n", end, true},
          .assistant = {"<|turn>model\n", end, true},
          .cue = "<|turn>model\n",
          .reasoning = kChannels,
          .thinking = {{.cue_off = "<|channel>thought\n<channel|>", .system_mark = "<|think|>\n"}}};
}

ChatLayout DeepSeek4() {
  return {.name = "deepseek4",
          .opening = "<｜begin▁of▁sentence｜>",
          .user = {"<｜User｜>"},
          .assistant = {"<｜Assistant｜></think>", "<｜end▁of▁sentence｜>"},
          .cue = "<｜Assistant｜>",
          .thinking = {{.cue_on = "<think>", .cue_off = "</think>"}}};
}

std::vector<ChatLayout> Layouts() {
  return {
      ChatMl("chatml"),
      ChatMl("qwen2", "You are a helpful assistant."),
      ChatMl("qwen2.5", "You are Qwen, created by Alibaba Cloud. You are a helpful assistant."),
      Qwen3(),
      ChatMl("smollm2", "You are a helpful AI assistant named SmolLM, trained by Hugging Face"),
      Llama2(),
      Llama3(),
      DatedLlama3(),
      Mistral("mistral-v0", kNowhere, {"[INST] ", " [/INST]"}, {"", "</s>"}),
      Mistral("mistral-v1", kFirstUser, {" [INST] ", " [/INST]"}, {" ", "</s>"}),
      Mistral("mistral-v3", kLastUser, {"[INST] ", "[/INST]"}, {" ", "</s>", true}),
      Mistral("mistral-v3-tekken", kLastUser, {"[INST]", "[/INST]"}, {"", "</s>"}),
      Mistral("mistral-v7", kOwnTurn, {"[INST] ", "[/INST]"}, {" ", "</s>"},
              {"[SYSTEM_PROMPT] ", "[/SYSTEM_PROMPT]"}),
      Mistral("mistral-v7-tekken", kOwnTurn, {"[INST]", "[/INST]"}, {"", "</s>"},
              {"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"}),
      Gemma4(),
      DeepSeek4(),
  };
}

}  // namespace

std::string ChatLayoutNames() {
  return absl::StrJoin(Layouts(), ", ",
                       [](std::string* out, const ChatLayout& layout) { *out += layout.name; });
}

absl::StatusOr<ChatLayout> NamedChatLayout(absl::string_view name) {
  for (ChatLayout& layout : Layouts()) {
    if (absl::EqualsIgnoreCase(layout.name, name)) return std::move(layout);
  }
  return InvalidInput("there is no chat format \"%s\"; there are %s", name, ChatLayoutNames());
}

}  // namespace assay
