// Calls each of the mesh's tools with the official MCP client. The worker "w" runs its prompt as a script.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
client.onerror = (error) => assert.match(error.message, /unknown (message ID|token)/); // what trails a cancelled call
await client.connect(new StdioClientTransport({ command: "caucus", args: ["mesh", "mcp"], env: process.env }));
const uncalled = new Set((await client.listTools()).tools.map((tool) => tool.name));
assert.equal(uncalled.size, 9);

async function attempt(isError, tool, args = {}, options) {
  const name = `crewmate_${tool}`;
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.equal(Boolean(result.isError), isError, `${name}: ${result.content[0]?.text}`);
  uncalled.delete(name);
  return result.structuredContent;
}
const call = attempt.bind(null, false);
const fails = attempt.bind(null, true);
async function until(condition) {
  while (!(await condition())) await pause(20);
}
const agent = "w";
const hang = { agent, prompt: "echo $$ >> pids; exec sleep 1000" };
const started = (n) => until(() => existsSync("pids") && readFileSync("pids", "utf8").split("\n").length > n);
const taskIn = (messages) => messages.join().match(/task (\S+)/)[1];

// The first task starts a pool.
assert.equal((await call("send_and_wait", { agent, prompt: "pwd" })).summary, process.cwd());
assert.equal((await fails("send_and_wait", { agent, prompt: "exit 3" })).usage.exitCode, 3);

// Progress, a heartbeat, and the protocol's own cancellation.
let heard = [];
const abort = new AbortController();
const onprogress = ({ message }) => heard.push(message);
const aborted = assert.rejects(call("send_and_wait", hang, { onprogress, signal: abort.signal }));
await until(() => heard.some((message) => message.includes("elapsed")));
assert.match(heard.join(), /queued.*claimed.*running/);
let taskId = taskIn(heard);
assert.equal((await call("status", { taskId })).state, "claimed");
assert.deepEqual((await call("list_agents")).agents[0].load, { inboxDepth: 0, claimedDepth: 1, poolSize: 3, loadFactor: 1 / 3 });
await started(1);
abort.abort();
await aborted;
await until(async () => (await call("status", { taskId })).status === "canceled");

// The cancel tool.
heard = [];
const canceled = fails("send_and_wait", hang, { onprogress });
await started(2);
await until(() => heard.length > 0);
taskId = taskIn(heard);
assert.equal((await call("cancel", { taskId })).agent, agent);
assert.equal((await canceled).status, "canceled");
assert.equal((await call("status")).w.completed, 4);
assert.equal((await call("status", { taskId: "none" })).state, "unknown");

// Contexts.
const { contextId, ownerHint, ttlMs } = await call("new_context", { agent });
assert.deepEqual([ownerHint, ttlMs], [null, 1800000]);
for (const turn of [1, 2]) assert.equal((await call("send_and_wait", { agent, prompt: `echo ${turn}`, contextId })).turnNumber, turn);
assert.deepEqual((await call("show_context", { contextId, tail: 1 })).turns.map((turn) => turn.response), ["2\n"]);
assert.equal((await call("list_contexts")).contexts[0].turnCount, 2);
for (const [error, tool, args] of [
  ["context_args_exclusive", "send_and_wait", { agent, prompt: "", contextId, newContext: true }],
  ["tail_and_turn_exclusive", "show_context", { contextId, tail: 1, turn: 1 }],
  ["agent_not_initialized", "new_context", { agent: "nobody" }],
  ["invalid_duration", "purge_archived", { olderThan: "old" }],
  ["context_not_found", "destroy_context", { contextId: "ctx_aaaaaaaa" }],
]) {
  assert.equal((await fails(tool, args)).error, error);
}
assert.equal((await call("destroy_context", { contextId })).agent, agent);
assert.deepEqual((await call("purge_archived", { olderThan: "0ms" })).perAgent, [{ agent, purged: 1 }]);
assert.deepEqual([...uncalled], []);

// A client that leaves takes its task with it.
const left = assert.rejects(call("send_and_wait", hang));
await started(3);
await client.close();
await left;
