// Runs Stagehand's agent in the browser at the first argument. The second is the agent's mode.
const { Stagehand } = require("@browserbasehq/stagehand");

async function main([endpoint, mode]) {
  const { webSocketDebuggerUrl: cdpUrl } = await (await fetch(`${endpoint}/json/version`)).json();
  const model = { modelName: "openai/gpt-4.1", baseURL: process.env.OPENAI_BASE_URL };
  const options = { env: "LOCAL", model, localBrowserLaunchOptions: { cdpUrl }, experimental: true, disablePino: true };
  const stagehand = new Stagehand({ ...options, disableAPI: true });
  await stagehand.init();
  const result = await stagehand.agent({ mode }).execute({ instruction: process.env.SIMDESK_TASK, maxSteps: 100 });
  if (!result.completed) console.error(result.message);
  process.exit(result.completed ? 0 : 1);
}

main(process.argv.slice(2));
