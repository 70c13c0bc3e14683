// Runs Playwright's MCP server, in the browser at the first argument, under OpenAI's Agents SDK.
const { Agent, MCPServerStdio, run, setTracingDisabled } = require("@openai/agents");
const path = require("node:path");

async function main() {
  setTracingDisabled(true);
  const program = path.join(process.env.NODE_PATH, "@playwright/mcp/cli.js");
  const args = [program, "--cdp-endpoint", process.argv[2], "--output-dir", process.env.SIMDESK_SCOPE_DIR];
  const server = new MCPServerStdio({ command: process.execPath, args, clientSessionTimeoutSeconds: 60 });
  await server.connect();
  const instructions = "You operate a web browser. The page is open already.";
  const agent = new Agent({ name: "Browser", instructions, model: "gpt-4.1", mcpServers: [server] });
  await run(agent, process.env.SIMDESK_TASK, { maxTurns: 100 }).finally(() => server.close());
}

main();
