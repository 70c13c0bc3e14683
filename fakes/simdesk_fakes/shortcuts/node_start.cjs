// Applies the launch file (see startup.py) to a harness on Node. simdesk loads this through NODE_OPTIONS.
"use strict";

const fs = require("node:fs");

const folder = process.env.SIMDESK_SCOPE_DIR;
const launch = JSON.parse(fs.readFileSync(`${folder}/launch.json`, "utf8"));
if (launch.observe === "imports") {
  fs.appendFileSync(`${folder}/exit-reports`, '{"node": true}\n');
}
if (launch.node_start) {
  // `fetch` parses HTTP in WebAssembly, and optimising that takes longer than a short case does.
  require("node:v8").setFlagsFromString("--liftoff-only");
  // This exists from Node 22 on.
  require("node:module").enableCompileCache?.(`${folder}/node-cache`);
}
