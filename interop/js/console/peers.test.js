// A peer is down: the overview says so, and leads to its pushes and pulls.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Node } from "../node.js";
import { api, link, options, see, start } from "./browser.js";

test("a peer in trouble needs attention, and the page of peers shows its lag", options, async (t) => {
  const hq = await Node.start(t, { config: 'name = "hq"' });
  const config = `
    name = "shop"
    [[direct]]
    name = "pricing"
    [[peer]]
    name = "hq"
    url = "amqp://${hq.host}:${hq.port}"
    push = [{ from = "outbox", to = "orders" }]
    pull = [{ from = "commands", to = "commands" }]
    route = ["hq.*"]
    [[peer]]
    name = "depot"
    push = [{ from = "parcels", to = "inbox" }]`;
  const { node, page, visit } = await start(t, { config });
  for (const queue of ["outbox", "parcels", "parcels"]) {
    await api(node, "POST", `queues/${queue}/messages`, { body: "x" });
  }
  const region = (name) => page.getByRole("region", { name });

  await visit("peers");
  await region("Peer hq").getByRole("row", { name: /Push outbox → orders Up Exactly once 1 0 0/ }).waitFor();
  await region("Peer hq").getByRole("row", { name: /Pull commands → commands Up/ }).waitFor();
  await region("Direct addresses").getByRole("row", { name: /pricing/ }).waitFor();

  await link(page, "Overview").click();
  const attention = region("Needs attention");
  await see(attention, /^Down since/);
  await see(attention, "2 messages waiting to be pushed");
  assert.doesNotMatch(await attention.textContent(), /hq/);
  await link(attention, "Peer depot").click();
  await region("Peer depot").getByRole("row", { name: /Push parcels → inbox Down – 0 0 2/ }).waitFor();

  // It comes back on another port, so the shop does not find it.
  await hq.crashAndRestart();
  await see(region("Peer hq"), "Down since");
  await see(region("Peer hq"), "Last error");
});
