// Runs Magnitude's browser agent in the browser at the first argument.
const { startBrowserAgent } = require("magnitude-core");

async function main() {
  const { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: apiKey } = process.env;
  const llm = { provider: "openai-generic", options: { model: "qwen2.5-vl-72b-instruct", baseUrl, apiKey } };
  const agent = await startBrowserAgent({ llm, telemetry: false, browser: { cdp: process.argv[2] } });
  await agent.act(process.env.SIMDESK_TASK);
  process.exit(0);
}

main();
