// Written by `claude-state install`, and removed by `claude-state uninstall`.
import { execFile } from "node:child_process";

let queue = Promise.resolve();

// Runs the hook for one event at a time. One that waits for the phone does not hold up the rest.
const send = (payload, answer) => {
  const run = (next) => {
    const done = (_, printed) => (next(), printed && answer?.(JSON.parse(printed)));
    const hook = execFile("/bin/sh", ["-c", COMMAND], done);
    hook.stdin.on("error", () => {}).end(JSON.stringify({ pid: process.pid, ...payload }));
    setTimeout(next, 300).unref();
  };
  return (queue = queue.then(() => new Promise(run)).catch(() => {}));
};

