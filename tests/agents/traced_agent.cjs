// The agent of traced_agent.py in the Vercel AI SDK, with either of its integrations.
const { createOpenAI } = require("@ai-sdk/openai");
const { LegacyOpenTelemetry, OpenTelemetry } = require("@ai-sdk/otel");
const { trace } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { BatchSpanProcessor, NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");
const { embed, generateText, registerTelemetry, streamText, tool } = require("ai");
const { setTimeout: sleep } = require("node:timers/promises");
const { z } = require("zod");

const question = "Where do quokkas hibernate?";
const openai = createOpenAI();

const inSpan = (name, work) =>
  trace.getTracer("agent").startActiveSpan(name, (span) => work().finally(() => span.end()));

async function answer(toolSeconds, seen) {
  const note = (usage) => seen.calls.push(["sim/fast", usage.inputTokens, usage.outputTokens]);

  const { usage } = await embed({ model: openai.embedding("sim/fast"), value: question });
  seen.calls.push(["sim/fast", usage.tokens, null]);
  const found = await inSpan("search", async () => {
    const body = JSON.stringify({ query: question, limit: 1 });
    const url = new URL("/search", process.env.OPENAI_BASE_URL);
    return (await fetch(url, { method: "POST", body })).text();
  });
  const model = openai.chat("sim/fast");
  const messages = [{ role: "user", content: `${found} ${question}` }];
  const look_up = tool({
    inputSchema: z.object({ text: z.string() }),
    execute: async () => {
      const began = performance.now();
      await sleep(toolSeconds * 1000);
      seen.tool_ms.push(performance.now() - began);
      return "wombats burrow";
    },
  });
  const first = await generateText({ model, messages, tools: { look_up } });
  note(first.usage);
  messages.push(...first.response.messages);
  const second = streamText({ model, messages, maxOutputTokens: 20 });
  seen.answer = await second.text;
  note(await second.usage);
}

async function main(tracing, tasks, toolSeconds) {
  // A first call loads modules for longer than any stage takes.
  await answer(0, { calls: [], tool_ms: [] });
  const provider = new NodeTracerProvider({
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  registerTelemetry(tracing === "vercel" ? new OpenTelemetry() : new LegacyOpenTelemetry());
  const seen = { calls: [], tool_ms: [] };
  for (let task = 0; task < tasks; task++)
    await inSpan("answer_question", () => answer(toolSeconds, seen));
  await provider.shutdown();
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));
