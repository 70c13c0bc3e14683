const OpenAI = require("openai"), client = new OpenAI(), desk = process.env.SIMDESK_URL + "/desktop";
const translate = ({ type, x, y, button, text, keys, scroll_y }) => ({
  click: { type, at: [x, y], button }, type: { type, text }, keypress: { type: "press", keys },
  scroll: { type, at: [x, y], down: Math.round(scroll_y / 100) }, screenshot: { type: "wait", seconds: 0 } })[type];
(async () => {
  for (let input = process.env.SIMDESK_TASK, previous_response_id; ; ) {
    const reply = await client.responses.create({ model: "gpt-5.4", tools: [{ type: "computer" }], input, previous_response_id });
    const call = reply.output.find((item) => item.type === "computer_call");
    if (!call) break;
    await fetch(desk + "/act", { method: "POST", body: JSON.stringify({ actions: call.actions.map(translate) }) });
    const png = Buffer.from(await (await fetch(desk + "/screenshot")).arrayBuffer()).toString("base64");
    const output = { type: "computer_screenshot", image_url: "data:image/png;base64," + png };
    [input, previous_response_id] = [[{ type: "computer_call_output", call_id: call.call_id, output }], reply.id];
  }
})();
