// A queue is growing at night. The person on call finds out why and repairs it, with the keyboard alone.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { connect, openReceiver, send, takeAll } from "../rhea/client.js";
import { button, hasFocus, link, options, reach, see, start } from "./browser.js";

const order = (id, currency) => ({ body: JSON.stringify({ id, currency }) });

test("the stuck consumer is found and closed, and the dead letters go back", options, async (t) => {
  const { node, page, visit } = await start(t);
  const shop = await connect(node);
  const failing = [1, 2, 3].map((id) => order(id, "XTS"));
  await send(shop, "orders", ...failing, order(4, "EUR"));
  shop.open_receiver("emails");

  const billing = await connect(node, { container_id: "billing-7" });
  const consumer = await openReceiver(billing, "orders", 4);
  for (let rejected = 0; rejected < failing.length; rejected++) {
    (await consumer.receive()).delivery.reject({ condition: "billing:failed", description: "unknown currency XTS" });
  }
  await consumer.receive();
  const senders = ["orders", "emails"].map((address) => shop.open_sender(address));
  const traffic = setInterval(() => senders.forEach((it) => it.sendable() && it.send(order(5, "EUR"))), 100);
  t.after(() => clearInterval(traffic));

  await visit("");
  const attention = page.getByRole("region", { name: "Needs attention" });
  await see(attention, /Growing by [\d.]+\/s/);
  await see(attention, /Consumer billing-7 is stuck: it holds 1 message and has settled none for \d+ s/);
  await see(attention, "3 dead letters");
  assert.doesNotMatch(await attention.textContent(), /emails/);
  await page.getByRole("img", { name: /^Depth, in messages, .* from \d+ to \d+ now/ }).waitFor();
  clearInterval(traffic);

  await page.keyboard.press("Tab");
  assert.ok(await hasFocus(link(page, "Skip to content")));
  await page.keyboard.press("Enter");
  assert.ok(await hasFocus(page.getByRole("main")));

  // What does the consumer hold?
  await reach(link(attention, "orders"));
  await reach(link(page.getByRole("row", { name: /billing-7.*Stuck for/ }), "#4"));
  await see(page.getByRole("heading"), "Locked");
  await see(page, '"id": 4');

  // Why did the others fail?
  await reach(link(page, "orders"));
  await reach(link(page, "Dead letters 3"));
  await reach(link(page, "#1"));
  await see(page.getByRole("region", { name: "Why it died" }), "unknown currency XTS");
  await see(page, '"currency": "XTS"');

  await page.keyboard.press("/");
  await page.locator("input[type=search]:focus").waitFor();
  await page.keyboard.type("ord");
  await link(page, "emails").waitFor({ state: "detached" });
  await reach(link(page, "orders"));

  const dialog = page.getByRole("dialog");
  const closed = once(billing, "connection_error");
  await reach(button(page, "Close the connection of billing-7"));
  await page.keyboard.type("restarting with the fix");
  await reach(button(dialog, "Close connection"));
  assert.match((await closed)[0].connection.error.description, /restarting with the fix/);
  await link(page, "billing-7").waitFor({ state: "detached" });

  // One first, to try the fix, and then the rest.
  await reach(link(page, "Dead letters 3"));
  await reach(page.getByLabel("Select message 2"), "Space");
  await reach(button(page, "Redrive 1 selected"));
  await see(dialog, "Redrive 1 dead letter?");
  await reach(button(dialog, "Redrive"));
  await see(page.getByRole("status"), "Sent back 1 dead letter.");
  await link(page, "Dead 2").waitFor();
  await reach(button(page, "Redrive all"));
  await see(dialog, "Redrive 2 dead letters?");
  await reach(button(dialog, "Redrive"));
  await see(page, "No messages");

  const bodies = (await takeAll(await connect(node), "orders")).map(({ body }) => JSON.parse(body).id);
  assert.deepEqual(
    bodies.filter((id) => id !== 5),
    [4, 2, 1, 3],
  );
  await reach(link(page, "Overview"));
  await see(attention, "All is well");
});
