// Asks one question with OpenAI's SDK for Node, streamed and not, and prints the answers as JSON.
const { OpenAI } = require("openai");

async function main([baseURL, model]) {
  const client = new OpenAI({ baseURL, apiKey: "k", maxRetries: 0 });
  const asked = { model, max_tokens: 40, messages: [{ role: "user", content: "Answer in 6 words." }] };
  const streamed = await client.chat.completions.stream(asked).finalContent();
  const whole = (await client.chat.completions.create(asked)).choices[0].message.content;
  console.log(JSON.stringify({ streamed, whole }));
}

main(process.argv.slice(2));
