#include "traces/conventions.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/text.h"

namespace tokenpace::traces {
namespace {

constexpr double seconds = 1'000;

constexpr auto meanings = std::to_array<Meaning>({
    // OpenTelemetry
    {"gen_ai.operation.name", Fact::role},
    {"gen_ai.request.model", Fact::model},
    {"gen_ai.response.model", Fact::response_model},
    {"gen_ai.response.id", Fact::response_id},
    {"gen_ai.provider.name", Fact::provider},
    {"gen_ai.system", Fact::provider},
    {"gen_ai.tool.name", Fact::tool},
    {"gen_ai.usage.input_tokens", Fact::input_tokens},
    {"gen_ai.usage.cache_read.input_tokens", Fact::cached_tokens},
    {"gen_ai.usage.cache_creation.input_tokens", Fact::cache_write_tokens},
    {"gen_ai.usage.output_tokens", Fact::output_tokens},
    {"gen_ai.usage.reasoning.output_tokens", Fact::reasoning_tokens},
    {"gen_ai.response.time_to_first_chunk", Fact::first_chunk, seconds},
    {"gen_ai.input.messages", Fact::input},
    {"gen_ai.tool.call.arguments", Fact::input},
    {"gen_ai.retrieval.query.text", Fact::input},
    {"error.type", Fact::error_type},
    {"http.response.status_code", Fact::http_status},
    {"http.status_code", Fact::http_status},
    {"tailsampling.policy", Fact::tail_sampled},
    {"tailsampling.composite_policy", Fact::tail_sampled},
    {"service.name", Fact::tag, 1, "service"},
    {"service.version", Fact::tag, 1, "release"},
    {"deployment.environment", Fact::tag, 1, "environment"},
    {"deployment.environment.name", Fact::tag, 1, "environment"},

    // OpenInference
    {"openinference.span.kind", Fact::role},
    {"llm.model_name", Fact::model},
    {"embedding.model_name", Fact::model},
    {"reranker.model_name", Fact::model},
    {"llm.provider", Fact::provider},
    {"llm.system", Fact::provider},
    {"tool.name", Fact::tool},
    {"llm.token_count.prompt", Fact::input_tokens},
    {"llm.token_count.prompt_details.cache_read", Fact::cached_tokens},
    {"llm.token_count.completion", Fact::output_tokens},
    {"llm.token_count.completion_details.reasoning", Fact::reasoning_tokens},
    {"llm.cost.total", Fact::cost},
    {"input.value", Fact::input},

    // OpenLLMetry
    {"traceloop.span.kind", Fact::role},
    {"llm.request.type", Fact::role},
    {"gen_ai.usage.prompt_tokens", Fact::input_tokens},
    {"gen_ai.usage.cache_read_input_tokens", Fact::cached_tokens},
    {"gen_ai.usage.completion_tokens", Fact::output_tokens},
    {"gen_ai.usage.reasoning_tokens", Fact::reasoning_tokens},
    {"traceloop.entity.input", Fact::input},

    // The Vercel AI SDK
    {"ai.operationId", Fact::role},
    {"ai.model.id", Fact::model},
    {"ai.response.model", Fact::response_model},
    {"ai.response.id", Fact::response_id},
    {"ai.model.provider", Fact::provider},
    {"ai.toolCall.name", Fact::tool},
    {"ai.usage.inputTokens", Fact::input_tokens},
    {"ai.usage.promptTokens", Fact::input_tokens},
    {"ai.usage.tokens", Fact::input_tokens},
    {"ai.usage.cachedInputTokens", Fact::cached_tokens},
    {"ai.usage.outputTokens", Fact::output_tokens},
    {"ai.usage.completionTokens", Fact::output_tokens},
    {"ai.usage.reasoningTokens", Fact::reasoning_tokens},
    {"ai.response.msToFirstChunk", Fact::first_chunk},
    {"ai.response.msToFinish", Fact::finish},
    // Despite its name, it skips chunks that hold no output.
    {"gen_ai.client.operation.time_to_first_chunk", Fact::first_token, seconds},
    {"ai.prompt.messages", Fact::input},
    {"ai.toolCall.args", Fact::input},
    {"ai.values", Fact::input},

    // Langfuse
    {"langfuse.observation.type", Fact::role},
    {"langfuse.observation.model.name", Fact::model},
    {"langfuse.observation.usage_details", Fact::usage},
    {"langfuse.observation.completion_start_time", Fact::first_token_at},
    {"langfuse.observation.input", Fact::input},
    {"langfuse.release", Fact::tag, 1, "release"},
    {"langfuse.environment", Fact::tag, 1, "environment"},

    // Pipecat
    {"metrics.ttfb", Fact::first_chunk, seconds, "", true},
    {"turn.user_bot_latency_seconds", Fact::turn, seconds},
    {"turn.number", Fact::role, 1, "", true},
    {"conversation.type", Fact::role, 1, "", true},

    // LiveKit
    {"lk.response.ttft", Fact::first_token, seconds, "", true},
    {"lk.response.ttfb", Fact::first_token, seconds, "", true},
    {"lk.e2e_latency", Fact::turn, seconds},
    {"lk.end_of_turn_delay", Fact::end_of_turn, seconds},
    {"lk.transcription_delay", Fact::transcript, seconds},
    {"lk.agent_label", Fact::role, 1, "", true},
    {"lk.speech_id", Fact::role, 1, "", true},
    {"lk.retry_count", Fact::role, 1, "", true},
    {"lk.tts.label", Fact::role, 1, "", true},
    {"lk.function_tool.name", Fact::tool, 1, "", true},
    {"lk.function_tool.arguments", Fact::input},
    {"lk.pii.function_tool.arguments", Fact::input},
});

using NamedRole = std::pair<std::string_view, Role>;

// The values of the attributes above, in any case.
constexpr auto role_values = std::to_array<NamedRole>({
    {"chat", Role::model},
    {"text_completion", Role::model},
    {"completion", Role::model},
    {"generate_content", Role::model},
    {"llm", Role::model},
    {"generation", Role::model},
    {"ai.generateText.doGenerate", Role::model},
    {"ai.streamText.doStream", Role::model},
    {"ai.generateObject.doGenerate", Role::model},
    {"ai.streamObject.doStream", Role::model},
    {"embeddings", Role::embeddings},
    {"embedding", Role::embeddings},
    {"ai.embed.doEmbed", Role::embeddings},
    {"ai.embedMany.doEmbed", Role::embeddings},
    {"rerank", Role::rerank},
    {"reranker", Role::rerank},
    {"ai.rerank.doRerank", Role::rerank},
    {"stt", Role::transcription},
    {"tts", Role::speech},
    {"execute_tool", Role::tool},
    {"tool", Role::tool},
    {"ai.toolCall", Role::tool},
    {"retrieval", Role::tool},
    {"retriever", Role::tool},
    {"invoke_agent", Role::wrapper},
    {"invoke_workflow", Role::wrapper},
    {"create_agent", Role::wrapper},
    {"agent_step", Role::wrapper},
    {"agent", Role::wrapper},
    {"chain", Role::wrapper},
    {"workflow", Role::wrapper},
    {"ai.generateText", Role::wrapper},
    {"ai.streamText", Role::wrapper},
    {"ai.generateObject", Role::wrapper},
    {"ai.streamObject", Role::wrapper},
    {"ai.embed", Role::wrapper},
    {"ai.embedMany", Role::wrapper},
    {"ai.rerank", Role::wrapper},
});

constexpr auto role_names = std::to_array<NamedRole>({
    {"conversation", Role::conversation},
    {"turn", Role::turn},
    {"stt", Role::transcription},
    {"llm", Role::model},
    {"tts", Role::speech},
    {"agent_session", Role::conversation},
    {"agent_turn", Role::turn},
    {"llm_node", Role::model},
    {"tts_node", Role::speech},
    {"tts_request", Role::speech},
    {"function_tool", Role::tool},
});

Role role_in(std::span<const NamedRole> table, std::string_view name) {
  const auto found = std::ranges::find_if(
      table, [&](const NamedRole& row) { return equals_ignoring_case(row.first, name); });
  return found == table.end() ? Role::none : found->second;
}

}  // namespace

const Meaning* meaning_of(std::string_view attribute) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Meaning*> all;
    for (const Meaning& meaning : meanings) all.emplace(meaning.attribute, &meaning);
    return all;
  }();
  const auto found = by_name.find(attribute);
  return found == by_name.end() ? nullptr : found->second;
}

Role role_named(std::string_view value) { return role_in(role_values, value); }
Role role_of_span(std::string_view name) { return role_in(role_names, name); }

// The AI SDK has such an event too, but adds it when the stream has ended.
bool marks_first_chunk(std::string_view event) {
  return is_one_of(event, {"First Token Stream Event", "gen_ai.content.completion.chunk",
                           "llm.content.completion.chunk"});
}

bool marks_first_sound(std::string_view span) { return span == "agent_speaking"; }

bool counts_cache_apart(std::string_view provider) {
  return is_one_of(provider, {"anthropic", "aws.bedrock"});
}

bool holds_content(std::string_view attribute) {
  constexpr auto endings = std::to_array<std::string_view>(
      {"message", "messages", "documents", "text", "transcript", "instruction", "instructions",
       "input", "output", "content", "args", "arguments", "parameters", "calls", "prompts"});
  const auto is_content = [&](std::string_view part) {
    return std::ranges::any_of(endings, [&](auto ending) { return part.ends_with(ending); }) ||
           is_one_of(part,
                     {"result", "query", "statement", "body", "chat_ctx", "value", "values",
                      "object", "pii", "tools", "definitions", "description", "embeddings",
                      "records", "explanation", "stacktrace", "variable", "variables", "events"});
  };
  const std::string name = lower(attribute);
  const auto parts = split(name, '.');
  return std::ranges::any_of(parts, is_content) || name.ends_with("prompt") ||
         name.starts_with("gen_ai.completion") || name.starts_with("ai.prompt.") ||
         is_one_of(name,
                   {"ai.embedding", "ai.response.reasoning", "llm.prompt_template.template"}) ||
         (name.starts_with("gen_ai.prompt") && name != "gen_ai.prompt.name");
}

}  // namespace tokenpace::traces
