// An operator for the UI-TARS SDK. It throws if a screenshot or an action fails, and the SDK decides what follows.
const { Operator, parseBoxToScreenCoords } = require("@ui-tars/sdk/core");
async function call(route, body) {
  const response = await fetch(`${process.env.SIMDESK_URL}/desktop/${route}`, body && { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return Buffer.from(await response.arrayBuffer());
}
exports.SimdeskOperator = class extends Operator {
  screenshot = async () => ({ base64: (await call("screenshot")).toString("base64"), scaleFactor: 1 });
  async execute({ parsedPrediction: { action_type, action_inputs: inputs }, ...screen }) {
    const point = (boxStr) => boxStr && Object.values(parseBoxToScreenCoords({ boxStr, ...screen })).map(Math.round);
    const [at, to] = [inputs.start_box, inputs.end_box].map(point);
    const wheel = { up: { down: -5 }, down: { down: 5 }, left: { right: -5 }, right: { right: 5 } }[inputs.direction];
    const action = {
      click: { type: "click", at }, left_double: { type: "click", at, count: 2 }, drag: { type: "drag", at, to },
      right_single: { type: "click", at, button: "right" }, scroll: { type: "scroll", at, ...wheel },
      type: { type: "type", text: (inputs.content ?? "").replaceAll("\\n", "\n") },
      hotkey: { type: "press", keys: inputs.key?.split(/[ +]/) }, wait: { type: "wait", seconds: 5 },
    }[action_type];
    if (!action) return; // The SDK also passes on `finished`, `call_user` and replies that it could not read.
    const [receipt] = JSON.parse(await call("act", JSON.stringify({ actions: [action] }))).receipts;
    if (receipt.code) throw new Error(receipt.message);
  }
};
