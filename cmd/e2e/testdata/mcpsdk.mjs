// Drives the session named by the first argument with the official MCP client, which
// checks each reply against the protocol's schemas and any output schema that a tool lists.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "caucus", args: ["mcp-serve", "--session", process.argv[2]], env: process.env }));
const { tools } = await client.listTools();
for (const tool of tools) {
  assert.ok(tool.description, `${tool.name} lacks a description`);
  assert.ok(client.getInstructions().includes(tool.name), `the instructions do not name ${tool.name}`);
}

const uncalled = new Set(tools.map((tool) => tool.name).filter((name) => !name.startsWith("crewmate_"))); // those have a test of their own
async function call(name, args = {}, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(!result.isError, `${name}: ${result.content[0]?.text}`);
  assert.ok(result.structuredContent, `${name} has no structured result`);
  uncalled.delete(name);
  return result.structuredContent;
}
const panel = "shell";
const send = (text) => call("send_keys", { panel, text, enter: true });
const nextResult = async () => (await call("wait_results", { timeout_secs: 50 })).results[0];
async function shown(text) {
  while (!(await call("read_panel", { panel })).text.includes(text)) await pause(20);
}

// Work, a round, and a merge that is taken back.
assert.equal((await call("spawn_role", { role: panel, worktree: true })).role, panel);
await send("echo new > note && git add note && git commit -qm Note && echo committed | caucus signal post");
assert.equal((await nextResult()).text, "committed");
assert.match((await call("diff_panel", { panel })).patch, /\+new/);
assert.equal((await call("merge_panel", { panel })).merged, true);
assert.ok(existsSync("note"));
await call("undo_merge");
assert.ok(!existsSync("note"));
assert.equal((await call("broadcast", { panels: [panel], text: "echo heard | caucus signal post", enter: true })).receipts.length, 1);
assert.equal((await nextResult()).text, "heard");

// A menu.
await send(String.raw`printf 'Which?\n\342\235\257 1. Red\n  2. Blue\n'; read -r n; echo "chose $n" | caucus signal post`);
await shown("❯ 1. Red");
assert.deepEqual((await call("read_menu", { panel })).options.map((option) => option.label), ["Red", "Blue"]);
await call("select_option", { panel, index: 2 });
await call("send_key", { panel, key: "enter" });
assert.equal((await nextResult()).text, "chose 2");

// Slow calls hold up nothing, and only one of them gets the result.
await send(`echo waiting $((1 + 1)); read -r _; echo released | caucus signal post`);
await shown("waiting 2");
const { round } = await call("register_round", { panels: [panel], backlog: { [panel]: ["never sent"] } });
assert.deepEqual((await call("cancel_round", { round })).dropped_backlog, ["never sent"]);
const answers = [];
const cancels = Array.from({ length: 200 }, () => new AbortController());
const waits = cancels.map(({ signal }) => call("wait_results", { timeout_secs: 50 }, { signal }).then((batch) => answers.push(batch)));
assert.equal((await call("list_panels")).panels.length, 2);
await client.ping();
assert.equal(answers.length, 0);
await call("send_key", { panel, key: "enter" });
while (!answers.some((batch) => batch.results.length > 0)) await pause(20);
await call("list_panels");
cancels.forEach((cancel) => cancel.abort());
await Promise.allSettled(waits);
assert.deepEqual(answers.flatMap((batch) => batch.results.map((result) => result.text)), ["released"]);

// An audit of one row.
writeFileSync("rows.json", '[{"id": 1}]');
await call("start_audit", { ledger: "rows.json", role: "checker", panels: 1 });
assert.equal((await nextResult()).status, "done");
assert.equal((await call("audit_status", { ledger: "rows.json" })).finished, 1);

// Each mistake is a tool error that names the way out.
for (const [name, args, advice] of [
  ["send_keys", { panel }, /text/],
  ["send_keys", { panel, text: 7 }, /text.*string/],
  ["send_keys", { panel, text: "x", submit: true }, /enter/],
  ["read_panel", { panel: "nobody" }, /shell/],
  ["read_panel", { panel, mode: "all" }, /scrollback/],
  ["send_key", { panel, key: "hyper" }, /enter/],
  ["spawn_role", { role: "worker", agent_cli: "nothing" }, /claude/],
  ["wait_results", { timeout_secs: -1 }, /0 to 3600/],
]) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(result.isError, `${name} accepted ${JSON.stringify(args)}`);
  assert.match(result.content[0].text, advice);
}

await call("ctrl_c", { panel });
await call("restart_panel", { panel });
assert.match((await call("kill_panel", { panel })).snapshot, /^refs\//);
assert.deepEqual([...uncalled], [], "tools that this test does not call");
await client.close();
