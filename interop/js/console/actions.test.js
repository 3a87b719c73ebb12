// What the console changes, checked on the node.

import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, openReceiver, send, takeAll } from "../rhea/client.js";
import { api, button, hasFocus, link, options, reach, refreshed, see, start } from "./browser.js";

const numbered = (count) =>
  Array.from({ length: count }, (_, n) => ({ body: `job ${n}`, application_properties: { odd: n % 2 === 1 } }));
const depth = async (node) => (await api(node, "GET", "queues/jobs")).depth.messages;

test("a dialog keeps the focus, gives it back, and does nothing unless confirmed", options, async (t) => {
  const { node, page, visit } = await start(t);
  await send(await connect(node), "jobs", ...numbered(3));
  await visit("entities/queues/jobs");
  const [purge, dialog] = [button(page.getByRole("main"), "Purge"), page.getByRole("dialog")];
  await reach(purge);
  assert.ok(await hasFocus(button(dialog, "Cancel")));
  for (const [key, name] of [
    ["Tab", "Purge"],
    ["Tab", "Cancel"],
    ["Shift+Tab", "Purge"],
  ]) {
    await page.keyboard.press(key);
    assert.ok(await hasFocus(button(dialog, name)), `${key} to ${name}`);
  }
  await refreshed(page);
  await page.keyboard.press("Escape");
  assert.ok(await hasFocus(purge));
  assert.equal(await depth(node), 3);
});

test("a purge goes in steps, and takes no more than the count that it stated", options, async (t) => {
  const { node, page, visit } = await start(t);
  const client = await connect(node);
  await send(client, "jobs", ...numbered(3000));
  await visit("entities/queues/jobs");
  await button(page, "Purge").click();
  const dialog = page.getByRole("dialog", { name: "Purge 3,000 messages?" });
  await send(client, "jobs", { body: "later" });

  // With no time to spend, the node answers after each batch. The second step waits to be looked at.
  await page.route(/\/purge/, async (route) => {
    const step = route.request().postDataJSON();
    if (step.resume) await dialog.getByText(/Purged [1-9][\d,]* so far/).waitFor();
    await route.continue({ postData: { ...step, seconds: 0 } });
  });
  const secondStep = page.waitForRequest((request) => request.postDataJSON()?.resume);
  await button(dialog, "Purge").click();
  await secondStep;
  await see(page, "Purged 3,000 messages.");
  assert.deepEqual(
    (await takeAll(client, "jobs")).map(({ body }) => body),
    ["later"],
  );
});

test("the browser pages, selects, purges and deletes", options, async (t) => {
  const { node, page, visit } = await start(t, { failures: /400|409/ });
  const client = await connect(node);
  await send(client, "jobs", ...numbered(40));
  await (await openReceiver(client, "jobs", 1)).receive();
  await visit("entities/queues/jobs/messages");
  await button(page, "Next").click();
  await see(page, "job 39");
  await button(page, "Previous").click();
  await see(page, "job 0");

  const dialog = page.getByRole("dialog");
  const select = async (selector) => {
    await page.getByRole("searchbox").fill(selector);
    await page.keyboard.press("Enter");
  };
  await select("odd = = 1");
  await see(page, /`selector`: /);
  await select("odd = TRUE");
  await see(page, "job 39");
  await button(page, "Purge matching").click();
  await see(dialog, "Purge up to 39 messages?");
  await button(dialog, "Purge").click();
  await see(page, "Purged 20 messages.");
  await see(page, "No message matches");

  await select("");
  await link(page, "#3").click();
  await button(page, "Delete").click();
  await button(dialog, "Delete").click();
  await link(page, "All live 19").waitFor();
  await link(page, "#1").click();
  await button(page, "Delete").click();
  await button(dialog, "Delete").click();
  await see(dialog, "A consumer holds the message");
  assert.equal(await depth(node), 19);
});

test("a published message has what was typed", options, async (t) => {
  const { node, page, visit } = await start(t, { config: '[[queue]]\nname = "jobs"' });
  await visit("entities/queues/jobs");
  await button(page, "Publish").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Body").fill('{"id": 9007199254740993}');
  await dialog.getByLabel("Subject").fill("created");
  await dialog.getByLabel("Content type").fill("application/json");
  await dialog.getByLabel("Properties").fill("[1]");
  await page.keyboard.press("Enter");
  await see(dialog, "The properties must be a JSON object");
  await dialog.getByLabel("Properties").fill('{"id": 9007199254740993}');
  await page.keyboard.press("Enter");
  await see(page, "Published 1 message.");

  // rhea would round it.
  const { message } = await api(node, "GET", "queues/jobs/messages/1");
  assert.deepEqual(message.properties, { id: { $long: "9007199254740993" } });
  const [got] = await takeAll(await connect(node), "jobs");
  assert.equal(got.body.content.toString(), '{"id": 9007199254740993}');
  assert.deepEqual([got.subject, got.content_type, got.durable], ["created", "application/json", true]);
});

test("a group is rewound", options, async (t) => {
  const { node, page, visit } = await start(t);
  const client = await connect(node);
  await send(client, "stream://clicks", ...numbered(5));
  await api(node, "PUT", "groups/clicks%2Fgroups%2Fbilling", { start: "next" });
  await visit("entities/streams/clicks");
  await link(page, "clicks/groups/billing").click();
  await button(page, "Rewind").click();
  await page.keyboard.type("3\n");
  await link(page, "Lag 2").waitFor();
  const { receive } = await openReceiver(client, "clicks/groups/billing", 1);
  assert.equal((await receive()).message.body, "job 3");
});

test("a connection is traced, and closed", options, async (t) => {
  const { node, page, visit } = await start(t, { failures: /404/ });
  const client = await connect(node, { container_id: "worker" });
  client.on("connection_error", () => {});
  await send(client, "jobs", ...numbered(1));
  await (await openReceiver(client, "jobs", 1)).receive();
  await visit("connections");
  await link(page, "worker").click();
  await link(page, "#1").click();
  await see(page, "job 0");
  await page.goBack();

  for (const checked of [true, false]) {
    await reach(page.getByRole("switch", { name: "Frame trace" }), "Space");
    await page.getByRole("switch", { checked }).waitFor();
    assert.equal((await api(node, "GET", "connections")).items[0].traced, checked);
  }
  await button(page, "Close connection").click();
  await button(page.getByRole("dialog"), "Close connection").click();
  await see(page, "No connections");
});
