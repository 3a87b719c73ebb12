// A member goes, and then another: the overview says so, and the page of the cluster outlasts the leader.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { Node } from "../node.js";
import { link, options, see, start } from "./browser.js";

/** Members must know each other's ports before they start. */
async function freeAddresses(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}

test("a lone node has no page of the cluster in its menu", options, async (t) => {
  const { page, visit } = await start(t);
  await visit("");
  await see(page, "All is well");
  assert.equal(await link(page, "Cluster").count(), 0);
});

test("a member that is down needs attention, and one with no leader says so", options, async (t) => {
  const [a, b, c] = await freeAddresses(3);
  const config = (name) => `
    [cluster]
    name = "${name}"
    secret = "the secret that these members share"
    members = { a = "${a}", b = "${b}", c = "${c}" }`;
  const [{ page, visit }, ...others] = await Promise.all([
    start(t, { config: config("a"), failures: /503/ }),
    ...["b", "c"].map((name) => Node.start(t, { config: config(name) })),
  ]);
  const region = (name) => page.getByRole("region", { name, exact: true });
  const row = (name) => region("Members").getByRole("row", { name });

  await visit("");
  await link(page, "Cluster").click();
  for (const name of "abc") await row(new RegExp(`^${name} (Leader|Follower) Up`)).waitFor();

  await others[1].kill();
  await link(page, "Overview").click();
  await see(region("Needs attention"), /^Out of reach/);
  await link(region("Needs attention"), "Member c").click();
  await row(/^c .* Out of reach/).waitFor();

  await others[0].kill();
  await see(region("Seen from a"), "No leader");
  await row(/^b .* Out of reach/).waitFor();
});
