#include "loadgen/runner/requests.h"

#include <algorithm>
#include <cmath>

#include "llm/dialect/parts.h"
#include "loadgen/generator/task_shape.h"
#include "loadgen/runner/realtime_turns.h"
#include "loadgen/runner/turn_requests.h"
#include "loadgen/workload/synthetic.h"
#include "loadgen/workload/tool_steps.h"
#include "model/sizes.h"

namespace tokenpace::loadgen {
namespace {

constexpr std::int64_t most_template_tokens = 16;  // at most, for each message
constexpr std::int64_t tool_preamble = 1'000;      // that a provider adds to a request with tools
constexpr std::int64_t most_call_tokens = 100;  // for a call with no arguments, and its result's id

// More than the cap lets through, unless the cap has room to spare.
std::int64_t answer_words(std::int64_t output_tokens, std::int64_t allowance) {
  return allowance > 0 ? ((output_tokens * 3) + 3) / 4
                       : std::max<std::int64_t>(output_tokens * 2, 100);
}

// In front of the message, or as a message of its own where that must stay as the user wrote it.
void add_salt(Chat& chat, std::size_t place, std::uint64_t salt) {
  Message& message = chat.messages.at(place);
  if (message.original.empty()) {
    message.text.insert(0, salt_text(salt) + "\n");
  } else if (place == 0) {
    chat.messages.insert(chat.messages.begin(), {.role = Role::system, .text = salt_text(salt)});
  } else {
    message = {.text = salt_text(salt) + "\n" + message.text};
  }
}

}  // namespace

// A chat, with what is known of its size.
struct RequestMaker::Draft {
  Chat chat;
  std::int64_t likely_input = 0, most_input = 0;
  std::optional<std::int64_t> asked_input, asked_output;
  std::vector<std::string> later_turns;
};

struct RequestMaker::Sender {
  Target target;
  net::Route route;
  PromptSizer sizer;
  std::int64_t allowance = 0;
  bool tool_messages = false;
  std::optional<BenchmarkSpec> turns;  // where the target is a pipeline
  Headers headers = llm::request_headers(target);
  std::array<std::string, 2> paths{llm::request_path(target, false),
                                   llm::request_path(target, true)};

  Operation operation = operation_of(target.api);

  [[nodiscard]] Request render(const Draft& draft) const {
    if (turns) return turn_request(*turns, draft.chat);
    if (operation != Operation::generation) return call_request(target, route, draft.chat);
    constexpr std::int64_t least_cap_anywhere = 16;
    const Chat& chat = draft.chat;
    return {.wire = net::render(route, {.method = "POST",
                                        .path = paths.at(chat.stream ? 1 : 0),
                                        .headers = headers,
                                        .body = llm::dialect_of(target.api).body(target, chat)}),
            .likely = {draft.likely_input, chat.output_cap},
            .most = {draft.most_input + (sizer.calibrated() ? 0 : extra_body_bytes(target)),
                     std::max(chat.output_cap, least_cap_anywhere)},
            .asked_input_tokens = draft.asked_input,
            .asked_output_tokens = draft.asked_output};
  }

  // A token has a byte at least.
  static void count_text(Draft& draft, std::int64_t bytes) {
    draft.likely_input += bytes / bytes_per_token;
    draft.most_input += bytes + most_template_tokens;
  }

  void count_words(Draft& draft, std::int64_t tokens) const {
    constexpr std::int64_t unseen_template = 256;
    draft.likely_input += tokens;
    draft.most_input += sizer.calibrated() ? tokens + (tokens / 20) + most_template_tokens
                                           : (2 * tokens) + unseen_template;
  }
};

// A conversation or an agent's task, which grows by each real reply and what follows it.
struct RequestMaker::Dialogue {
  std::shared_ptr<const Sender> sender;
  Draft draft;
  std::int64_t step_tokens = 0;
  std::string ending;
  bool mark_prefix = false;
  Random random;
  std::size_t turn = 0;

  Request follow(std::string reply) {
    std::vector<Message>& messages = draft.chat.messages;
    if (mark_prefix) messages.back().ends_prefix = false;
    // APIs refuse an empty turn, which is what a reply of tool calls alone would leave.
    if (trim(reply).empty()) reply = "Done.";
    const std::int64_t reply_bytes = std::ssize(reply);
    draft.likely_input += std::min(reply_bytes / bytes_per_token, draft.chat.output_cap);
    draft.most_input += std::min(reply_bytes, 2 * draft.chat.output_cap) + most_template_tokens;

    std::string next;
    if (turn < draft.later_turns.size()) {
      next = std::move(draft.later_turns[turn++]);
      Sender::count_text(draft, std::ssize(next));
    } else {
      constexpr std::int64_t ending_tokens = 10;
      const auto tokens = static_cast<double>(step_tokens - (ending.empty() ? 0 : ending_tokens));
      next = "Next:";
      append_words(next, 2, std::llround(tokens / sender->sizer.tokens_per_word()), random.next());
      next += ending;
      sender->count_words(draft, step_tokens);
    }
    if (sender->tool_messages) {
      add_tool_step(draft.chat, std::move(reply), std::move(next));
      draft.most_input += most_call_tokens;
    } else {
      messages.push_back({.role = Role::assistant, .text = std::move(reply)});
      messages.push_back({.text = std::move(next)});
    }
    messages.back().ends_prefix = mark_prefix;
    draft.asked_input.reset();
    return sender->render(draft);
  }
};

std::optional<std::int64_t> RequestMaker::tokens_to_size(const BenchmarkSpec& spec) {
  const Workload& workload = spec.workload;
  if (workload.prompts) return std::nullopt;
  const TraceTotals* trace = workload.replayed();
  if (trace == nullptr && !workload.input.varies()) return workload.input.median();
  // Enough to learn what a word costs, and no longer than what will be sent.
  const std::int64_t longest = trace != nullptr ? trace->longest_input : workload.input.longest();
  return std::min<std::int64_t>(longest, 1'000);
}

PromptSizer& RequestMaker::sizer_for(const BenchmarkSpec& spec) {
  const std::int64_t words = answer_words(spec.workload.output.median(), spec.allowance());
  return spec.target_state
      ->sizers[{spec.conditions.cache_mode == "warm", std::to_string(words).size()}];
}

RequestMaker::RequestMaker(const BenchmarkSpec& spec, std::uint64_t prefix)
    : conditions_(spec.conditions),
      workload_(spec.workload),
      sender_(std::make_shared<Sender>(
          Sender{.target = spec.target_state->target,
                 .route = spec.target_state->route,
                 .sizer = sizer_for(spec),
                 .allowance = spec.target_state->pipeline ? 0 : spec.allowance(),
                 .tool_messages = spec.sends_tools(),
                 .turns = spec.target_state->pipeline ? std::optional(spec) : std::nullopt})),
      calls_(spec),
      image_tokens_(image_tokens(spec.conditions, *spec.target_state)),
      prefix_(prefix),
      lengths_(conditions_.seed ? *conditions_.seed : fresh_seed()),
      share_(spec.share()),
      prompts_used_(spec.target_state->prompts_used * calls_.texts_needed()) {
  // A search's points would otherwise share one lucky or unlucky schedule.
  if (conditions_.capacity_role) {
    lengths_ = Random(lengths_.next() + static_cast<std::uint64_t>(*conditions_.capacity_role));
  }
  std::uint64_t schedule = lengths_.next();
  if (!conditions_.seed && spec.schedule) schedule = *spec.schedule;
  if (share_.rank > 0) lengths_ = Random(Random(lengths_.next() + share_.rank).next());
  if (conditions_.rate) {
    arrivals_.emplace(*conditions_.rate, parse_arrivals(conditions_.arrivals.value_or("poisson")),
                      from_ms(conditions_.ramp_ms), schedule);
  }
}

RequestMaker::Draft RequestMaker::made_up(std::int64_t words, std::int64_t output_tokens,
                                          bool share_prefix) {
  const std::int64_t allowance = sender_->allowance;
  const PromptSizer& sizer = sender_->sizer;
  // With room for reasoning, only the model's own end keeps the answer near its length.
  Draft draft{.chat = {.output_cap = output_tokens + allowance,
                       .reasoning_allowance = allowance,
                       .fill_cap = allowance == 0,
                       .stream = conditions_.stream},
              .asked_output = output_tokens};
  sender_->count_words(draft, sizer.tokens_for(words));
  if (sender_->tool_messages) {
    const bool salted = conditions_.cache_mode != "warm";
    offer_step_tool(draft.chat, salted ? std::optional(salts_.next()) : std::nullopt);
    if (!sizer.calibrated()) draft.most_input += tool_preamble;
  }
  const std::string ending = story_request(answer_words(output_tokens, allowance));
  if (conditions_.cache_mode != "warm") {
    draft.chat.messages = {{.text = filler_text(words, {}, 0, salts_.next()) + ending}};
    return draft;
  }
  // The prefix is the system message, as in an application. The user's own salt ends it.
  constexpr std::int64_t salt_tokens = 16;
  const double unshared =
      (1 - conditions_.cache_share.value_or(0.9)) * static_cast<double>(sizer.tokens_for(words));
  const std::int64_t own_words = std::clamp<std::int64_t>(
      std::llround(unshared / sizer.tokens_per_word()) - salt_tokens - (most_template_tokens / 2),
      0, words);
  const std::uint64_t prefix = share_prefix ? prefix_ : salts_.next();
  std::string own = salt_text(salts_.next());
  append_words(own, words - own_words, words, salts_.next());
  draft.chat.messages = {{.role = Role::system,
                          .text = filler_text(words - own_words, {}, 0, prefix),
                          .ends_prefix = true},
                         {.text = own + ending}};
  draft.chat.cache_key = "tokenpace-" + salt_text(prefix);
  return draft;
}

RequestMaker::Draft RequestMaker::from_trace(const TraceRow& row) {
  const PromptSizer& sizer = sender_->sizer;
  const std::int64_t words = sizer.words_for(row.input_tokens);
  const std::int64_t output =
      workload_.output_chosen ? workload_.output.draw(lengths_) : row.output_tokens;
  const bool shares = conditions_.cache_mode == "natural" && (row.session || !row.blocks.empty());
  Draft draft = made_up(shares ? 0 : words, output, true);
  draft.asked_input = row.input_tokens;
  if (!shares) return draft;

  std::vector<std::uint64_t> seeds = row.blocks;
  for (std::uint64_t& seed : seeds) seed += prefix_;
  const double block_words =
      static_cast<double>(workload_.replayed()->block_tokens) / sizer.tokens_per_word();
  // All that is not filler comes before it, except the request for a story and the template's end.
  constexpr std::int64_t closing_tokens = 14;
  const auto lead_tokens = std::max<std::int64_t>(sizer.tokens_for(0) - closing_tokens, 0);
  draft.chat.messages[0].text =
      filler_text(words, seeds, block_words, row.session ? *row.session + prefix_ : salts_.next(),
                  static_cast<double>(lead_tokens) / sizer.tokens_per_word()) +
      story_request(answer_words(output, sender_->allowance));
  draft.likely_input = draft.most_input = 0;
  sender_->count_words(draft, sizer.tokens_for(words));
  return draft;
}

Duration RequestMaker::arrival_of(Duration recorded) const {
  return from_ms(to_ms(recorded - workload_.replayed()->first) / conditions_.speed.value_or(1));
}

std::optional<Task> RequestMaker::next_recorded_task() {
  const TaskTrace& trace = *workload_.tasks;
  if (tasks_ > std::ssize(trace.rows())) return std::nullopt;
  const TaskRow& row = trace.rows()[tasks_ - 1];
  TaskTrace::Replayed replayed = trace.stages_of(row);
  const auto shape = std::make_shared<const TaskShape>(std::move(replayed.stages), row.wait_ms);
  std::vector<const Stage*> calls;
  calls.reserve(shape->calls());
  for (std::size_t i = 0; i < shape->calls(); ++i) calls.push_back(&shape->call(i));

  RecordedTask recorded{.shape = shape};
  if (!row.whole || replayed.guessed) recorded.part = TaskPart::in_doubt;
  if (row.lone) recorded.part = TaskPart::lone_call;
  for (TraceRow& call : trace.lengths_of(row, calls, salts_.next())) {
    if (conditions_.input_tokens) call.input_tokens = workload_.input.draw(lengths_);
    Draft draft = from_trace(call);
    attach_images(draft, conditions_.cache_mode == "warm");
    recorded.later.push_back(sender_->render(draft));
  }
  Task task{.request = std::move(recorded.later.front()),
            .at = arrival_of(row.at),
            .steps = std::ssize(calls)};
  recorded.later.erase(recorded.later.begin());
  task.recorded = std::move(recorded);
  return task;
}

RequestMaker::Draft RequestMaker::from_file(UserPrompt prompt, bool salted) {
  Draft draft{.chat = std::move(prompt.chat), .later_turns = std::move(prompt.later_turns)};
  Chat& chat = draft.chat;
  const std::int64_t drawn = workload_.output.draw(lengths_);
  chat.reasoning_allowance = sender_->allowance;
  chat.output_cap = prompt.output_cap && !workload_.output_chosen ? *prompt.output_cap
                                                                  : drawn + sender_->allowance;
  chat.stream = conditions_.stream;
  if (conditions_.cache_mode == "warm") {
    chat.cache_key = "tokenpace-" + salt_text(prefix_);
    // What comes before the last message is what requests can have in common.
    if (chat.messages.front().role == Role::system) chat.messages.front().ends_prefix = true;
    if (chat.messages.size() > 1) chat.messages[chat.messages.size() - 2].ends_prefix = true;
  }
  // These keep an earlier run's prompts, and by default do not report their hits.
  if (conditions_.cache_mode == "natural" && conditions_.api == name_of(Api::openai_chat) &&
      is_one_of(conditions_.engine.value_or(""), {"vllm", "sglang"}) &&
      std::ranges::count(chat.settings, "cache_salt", &BodyField::name) == 0)
    chat.settings.push_back({"cache_salt", '"' + salt_text(prefix_) + '"'});
  if (salted) add_salt(chat, 0, salts_.next());
  if (sender_->tool_messages)
    offer_step_tool(chat, salted ? std::optional(salts_.next()) : std::nullopt);

  draft.most_input = sender_->sizer.tokens_for(0) +
                     (most_template_tokens * std::ssize(chat.messages)) +
                     (chat.tools.empty() ? 0 : tool_preamble);
  Sender::count_text(draft, text_bytes(chat));
  return draft;
}

std::optional<TraceRow> RequestMaker::next_row() {
  if (!trace_) trace_ = std::make_shared<TraceReader>(*workload_.trace);
  return trace_->next();
}

UserPrompt RequestMaker::next_prompt(Task& task) {
  const PromptFile& file = *workload_.prompts;
  task.prompt = prompts_used_ % file.count;
  task.repeated = prompts_used_++ >= file.count;
  if (!prompts_ || task.prompt == 0) {
    prompts_ = std::make_shared<PromptReader>(file);
    for (std::int64_t skipped = 0; skipped < *task.prompt; ++skipped) prompts_->next();
  }
  std::optional<UserPrompt> prompt = prompts_->next();
  if (!prompt) throw Error(file.path + " was cut short during the run.", "Run again.");
  return std::move(*prompt);
}

// Every rank goes through the one schedule and file, so together they send what one process would.
void RequestMaker::skip_others() {
  for (Task unsent; !share_.owns(tasks_++);) {
    if (workload_.trace) next_row();
    for (std::int64_t i = 0; workload_.prompts && i < calls_.texts_needed(); ++i)
      next_prompt(unsent);
    if (arrivals_) arrivals_->next();
  }
}

std::shared_ptr<const audio::Clip> RequestMaker::next_clip(Task& task) {
  if (!workload_.clips) return nullptr;
  const Clips& clips = *workload_.clips;
  const std::int64_t place = std::max<std::int64_t>(tasks_ - 1, 0) % std::ssize(clips);
  if (clips.size() > 1 && !task.prompt) task.prompt = place;
  return clips.at(static_cast<std::size_t>(place));
}

RequestMaker::Draft RequestMaker::next_call(Task& task) {
  std::vector<std::string> texts;
  while (workload_.prompts && std::ssize(texts) < calls_.texts_needed())
    texts.emplace_back(llm::last_text(next_prompt(task).chat));
  return {.chat = calls_.next(std::move(texts), next_clip(task), lengths_)};
}

Chat RequestMaker::typical_input() {
  // The measurement's first request must not find itself cached.
  if (workload_.prompts) {
    const std::int64_t count = workload_.prompts->count;
    prompts_used_ = ((prompts_used_ - calls_.texts_needed()) % count + count) % count;
  }
  Task unsent;
  return next_call(unsent).chat;
}

// The turn itself salts each model's prompt, and adds its allowance for reasoning.
RequestMaker::Draft RequestMaker::next_turn(Task& task) {
  if (workload_.prompts) return from_file(next_prompt(task), false);
  Chat chat{.speech = next_clip(task), .output_cap = workload_.output.draw(lengths_)};
  if (!chat.speech) chat.messages = {{.text = made_up_question(salts_)}};
  return {.chat = std::move(chat)};
}

Request RequestMaker::typical_turn() {
  // The prompt that the measurement will come to last, so that its first finds nothing cached.
  if (workload_.prompts) prompts_used_ += workload_.prompts->count - 1;
  Task unsent;
  return sender_->render(next_turn(unsent));
}

void RequestMaker::attach_images(Draft& draft, bool shared) {
  if (!conditions_.images) return;
  add_images(draft.chat, conditions_, shared ? prefix_ : salts_.next());
  draft.likely_input += image_tokens_.likely;
  draft.most_input += image_tokens_.most;
  if (draft.asked_input) *draft.asked_input += image_tokens_.likely;
}

std::optional<RequestMaker::Draft> RequestMaker::next_draft(Task& task) {
  if (sender_->turns) return next_turn(task);
  if (is_plain_call(sender_->operation)) return next_call(task);
  if (workload_.trace) {
    const std::optional<TraceRow> row = next_row();
    if (!row) return std::nullopt;
    task.at = arrival_of(row->at);
    return from_trace(*row);
  }
  if (workload_.prompts) {
    UserPrompt prompt = next_prompt(task);
    if (prompt.conversation && !conditions_.steps) {
      task.steps =
          std::min(1 + std::ssize(prompt.later_turns), conditions_.turns.value_or(INT64_MAX));
    }
    return from_file(std::move(prompt), conditions_.cache_mode == "cold");
  }
  if (workload_.clips) {
    return Draft{.chat = {.output_cap = workload_.output.draw(lengths_) + sender_->allowance,
                          .reasoning_allowance = sender_->allowance}};
  }
  const std::int64_t input = workload_.input.draw(lengths_);
  Draft draft = made_up(sender_->sizer.words_for(input), workload_.output.draw(lengths_), true);
  draft.asked_input = input;
  return draft;
}

std::optional<Task> RequestMaker::next_task() {
  Task task{
      .steps = conditions_.steps.value_or(conditions_.turns.value_or(1)),
      .pause = from_ms(conditions_.tool_time_ms.value_or(conditions_.think_time_ms.value_or(0)))};
  skip_others();
  if (workload_.tasks) return next_recorded_task();
  std::optional<Draft> draft = next_draft(task);
  if (!draft) return std::nullopt;
  if (arrivals_) task.at = arrivals_->next();
  if (!draft->chat.speech) draft->chat.speech = next_clip(task);
  attach_images(*draft, conditions_.cache_mode == "warm");
  const bool mark_prefix = conditions_.has_tasks() && conditions_.cache_mode == "warm";
  if (mark_prefix && !draft->chat.messages.empty()) draft->chat.messages.back().ends_prefix = true;
  task.request = sender_->render(*draft);
  if (!conditions_.has_tasks()) return task;
  if (sender_->operation == Operation::realtime && workload_.clips) {
    task.follow = later_turns(sender_->target, workload_.clips, task.request);
    return task;
  }

  const std::optional<std::int64_t> output = draft->asked_output;
  task.follow =
      [dialogue = std::make_shared<Dialogue>(Dialogue{
           .sender = sender_,
           .draft = std::move(*draft),
           .step_tokens = conditions_.step_tokens.value_or(0),
           .ending = output ? story_request(answer_words(*output, sender_->allowance)) : "",
           .mark_prefix = mark_prefix,
           .random = Random(salts_.next())})](std::string reply) {
        return dialogue->follow(std::move(reply));
      };
  return task;
}

Request RequestMaker::plain(Chat chat, std::int64_t output_cap) {
  if (is_plain_call(sender_->operation))
    return sender_->render({.chat = calls_.least(std::string(llm::last_text(chat)))});
  return sender_->render(
      from_file({.chat = std::move(chat), .output_cap = output_cap + sender_->allowance}, false));
}

Request RequestMaker::sizing_probe(std::int64_t words) {
  Draft draft = made_up(words, workload_.output.median(), false);
  draft.chat.output_cap = 1;
  draft.chat.fill_cap = true;
  return sender_->render(draft);
}

Request RequestMaker::image_probe() {
  Draft draft = made_up(0, workload_.output.median(), false);
  draft.chat.output_cap = 1;
  attach_images(draft, false);
  return sender_->render(draft);
}

Request RequestMaker::tool_probe() {
  Draft draft = made_up(0, workload_.output.median(), false);
  offer_step_tool(draft.chat);
  add_tool_step(draft.chat, "Done.", "Next: say hello.");
  draft.most_input += tool_preamble + most_call_tokens;
  draft.chat.output_cap = 1;
  return sender_->render(draft);
}

Request RequestMaker::typical_probe(bool warm, bool stream) {
  Draft draft;
  if (const auto& file = workload_.prompts) {
    draft = from_file(PromptReader(*file).next().value_or(UserPrompt{.chat = {.messages = {{}}}}),
                      !warm);
    if (warm) add_salt(draft.chat, draft.chat.messages.size() - 1, salts_.next());
  } else {
    const TraceTotals* trace = workload_.replayed();
    const std::int64_t input =
        trace != nullptr ? trace->input_tokens / trace->count : workload_.input.median();
    draft = made_up(sender_->sizer.words_for(input), workload_.output.median(), warm);
  }
  draft.chat.output_cap = 1;
  draft.chat.stream = stream;
  attach_images(draft, warm);
  return sender_->render(draft);
}

}  // namespace tokenpace::loadgen
