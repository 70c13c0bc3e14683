// Puts a Node harness's wait before a retry on simdesk's virtual clock. Node loads this file through NODE_OPTIONS.
//
// After a failed model request, a new timer is taken for that wait. Once the process has nothing to do but wait for
// timers, the clock jumps to the earliest of them, which may be a deadline of the harness's own. All other waits take
// real time.
"use strict";

const fs = require("node:fs");
const timerPromises = require("node:timers/promises");

const CLOCK_FILE = `${process.env.SIMDESK_SCOPE_DIR}/clock`;
const SLEEP_URL = `${process.env.SIMDESK_URL}/clock/sleep`;
// The clock file allows a longer sleep than this only after a failed request.
const USUAL_MAX_SKIPPED_SECONDS = 300;
const MIN_SKIPPED_MS = 50;
// Node fires a longer timer at once.
const MAX_TIMER_MS = 2 ** 31 - 1;
const POLL_MS = 10;
const MAX_JUMPS = 250;
// Timers and the standard streams. Anything else, such as a socket or a child process, is real work.
const IDLE_RESOURCES = new Set(["Timeout", "PipeWrap", "TTYWrap"]);

const realSetTimeout = globalThis.setTimeout;
const realPerformanceNow = performance.now.bind(performance);
const realDateNow = Date.now;
let skippedMs = 0;
let lastJumpAt = 0;
let isSkipping = false;
// Maps each pending timer to what `setTrackedTimeout` has noted of it.
const pending = new Map();

const now = () => realPerformanceNow() + skippedMs;
const pause = () => new Promise((resolve) => realSetTimeout(resolve, POLL_MS).unref());
const isIdle = () => process.getActiveResourcesInfo().every((name) => IDLE_RESOURCES.has(name));

// Returns the number of calls that the harness has made to simdesk if its last request failed, and otherwise null.
function callsAfterFailure() {
  try {
    const clock = fs.readFileSync(CLOCK_FILE);
    return clock.readDoubleLE(24) > USUAL_MAX_SKIPPED_SECONDS ? clock.readBigInt64LE(8) : null;
  } catch {
    return null;
  }
}

function advanceVirtualClock(seconds) {
  return new Promise((resolve) => {
    const request = require("node:http").request(SLEEP_URL, { method: "POST", agent: false });
    request.on("response", (response) => response.resume()).on("error", resolve).on("close", resolve);
    request.end(JSON.stringify({ type: "wait", seconds }));
  });
}

function forgetCleared() {
  for (const timer of pending.keys()) {
    if (timer._destroyed) pending.delete(timer);
  }
}

// Jumps from timer to timer, for as long as one is pending that was set since the failed request.
async function skipWaits() {
  for (let jumps = 0, idlePolls = 0; jumps < MAX_JUMPS; ) {
    await pause();
    forgetCleared();
    const calls = callsAfterFailure();
    const due = [...pending].filter(([timer, entry]) => timer.hasRef() || entry.isDeadline);
    if (calls === null || !due.some(([timer, entry]) => entry.calls === calls && timer.hasRef())) return;
    idlePolls = isIdle() ? idlePolls + 1 : 0;
    if (idlePolls < 2) continue;
    due.sort(([, one], [, other]) => one.deadline - other.deadline);
    const [timer, { setAt, deadline, callback }] = due[0];
    // A whole wait is credited with its exact length, so that the virtual time is the same in every run.
    const waitedFrom = Math.max(setAt, lastJumpAt, ...due.map(([, entry]) => (entry.calls === calls ? entry.setAt : 0)));
    clearTimeout(timer);
    await advanceVirtualClock(Math.max(0, Math.round(deadline - waitedFrom)) / 1000);
    // A fraction of a millisecond could make the wait look too short to `Date.now`.
    skippedMs += Math.max(0, Math.ceil(deadline - now()));
    lastJumpAt = deadline;
    jumps += 1;
    idlePolls = 0;
    // As a task of its own, so that an exception is the harness's and not this function's.
    setImmediate(callback);
  }
}

function setTrackedTimeout(callback, delay, args, isDeadline = false) {
  const timer = realSetTimeout(callback, delay, ...args);
  if (delay >= MIN_SKIPPED_MS && delay <= MAX_TIMER_MS) {
    if (pending.size % 1000 === 999) forgetCleared();
    const [setAt, calls] = [now(), callsAfterFailure()];
    const fire = () => callback.apply(timer, args);
    pending.set(timer, { setAt, deadline: setAt + Number(delay), callback: fire, calls, isDeadline });
    if (calls !== null && !isSkipping) {
      isSkipping = true;
      skipWaits().finally(() => (isSkipping = false));
    }
  }
  return timer;
}

if (process.getActiveResourcesInfo) {
  globalThis.setTimeout = function setTimeout(callback, delay, ...args) {
    return setTrackedTimeout(callback, delay, args);
  };
  const realPromiseTimeout = timerPromises.setTimeout;
  timerPromises.setTimeout = (delay, value, options) =>
    options ? realPromiseTimeout(delay, value, options) : new Promise((resolve) => setTimeout(resolve, delay, value));
  // `util.promisify(setTimeout)` looks for this property.
  globalThis.setTimeout[Symbol.for("nodejs.util.promisify.custom")] = timerPromises.setTimeout;
  AbortSignal.timeout = (delay) => {
    const controller = new AbortController();
    const abort = () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    setTrackedTimeout(abort, delay, [], true).unref();
    return controller.signal;
  };
  Date.now = () => realDateNow() + skippedMs;
  performance.now = now;
}
