// Runs Midscene's agent on a Playwright page, in the browser at the first argument.
Object.assign(process.env, {
  MIDSCENE_MODEL_BASE_URL: process.env.OPENAI_BASE_URL,
  MIDSCENE_MODEL_API_KEY: process.env.OPENAI_API_KEY,
  MIDSCENE_MODEL_NAME: "qwen3-vl-plus",
  MIDSCENE_MODEL_FAMILY: "qwen3-vl",
  MIDSCENE_RUN_DIR: process.env.SIMDESK_SCOPE_DIR,
});
const { PlaywrightAgent } = require("@midscene/web/playwright/agent");
const { chromium } = require("playwright");

async function main() {
  const [page] = (await chromium.connectOverCDP(process.argv[2])).contexts()[0].pages();
  const agent = new PlaywrightAgent(page, { generateReport: false, replanningCycleLimit: 100 });
  await agent.aiAct(process.env.SIMDESK_TASK);
  process.exit(0);
}

main();
