// Runs the UI-TARS SDK's agent, with an operator that drives simdesk's desktop over HTTP.
const { GUIAgent } = require("@ui-tars/sdk");
const { SimdeskOperator } = require("./ui_tars_operator.cjs");

const { OPENAI_BASE_URL, OPENAI_API_KEY, SIMDESK_TASK } = process.env;
const agent = new GUIAgent({
  model: { baseURL: OPENAI_BASE_URL, apiKey: OPENAI_API_KEY, model: "ui-tars" },
  operator: new SimdeskOperator(),
  maxLoopCount: 100,
  // The last status is "end" only if the model finished the task.
  onData: ({ data }) => (process.exitCode = data.status === "end" ? 0 : 1),
  onError: ({ error }) => console.error(error),
});
agent.run(SIMDESK_TASK);
