// The agent of clients.py in the Vercel AI SDK, which takes the same jobs.
const readline = require("node:readline");
const { createOpenAI } = require("@ai-sdk/openai");
const { stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");

async function run({ env, model, results }) {
  Object.assign(process.env, env);
  const asked = [];
  const pieces = [];
  const { fullStream } = streamText({
    model: createOpenAI()(model),
    system: "Be brief.",
    prompt: "Look up Paris, and then tell me what you found.",
    tools: {
      look_up: tool({
        description: "Looks a text up.",
        inputSchema: z.object({ text: z.string().describe("What to look up.") }),
        execute: ({ text }) => results[asked.push(text) - 1],
      }),
    },
    stopWhen: stepCountIs(10),
  });
  for await (const part of fullStream) {
    if (part.type === "error" || part.type === "tool-error") throw part.error;
    if (part.type === "text-delta" && part.text) pieces.push(part.text);
  }
  return { asked, pieces };
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const outcome = await run(JSON.parse(line)).catch((error) => ({
      error: error.stack ?? JSON.stringify(error),
    }));
    console.log(JSON.stringify(outcome));
  }
}

main();
