// What the console shows, and how it refreshes.

import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, send } from "../rhea/client.js";
import { api, button, hasFocus, link, options, refreshed, see, start } from "./browser.js";

const queues = (names) => names.map((name) => `[[queue]]\nname = "${name}"\n`).join("");
const names = (page) => page.locator("tbody .entity a").allTextContents();
const messages = (count) => Array(count).fill({ body: "" });

test("10,000 queues are paged, searched, sorted and filtered", options, async (t) => {
  const all = Array.from({ length: 10_000 }, (_, n) => `q${String(n).padStart(4, "0")}`);
  const { node, page, visit } = await start(t, { config: `${queues(all)}[[topic]]\nname = "topic"` });
  await send(await connect(node), "q7777", ...messages(2));
  await visit("entities");
  await link(page, "Queues 10,000").waitFor();
  assert.deepEqual(await names(page), all.slice(0, 50));
  await button(page, "Next").click();
  await link(page, "q0050").waitFor();
  assert.deepEqual(await names(page), all.slice(50, 100));

  await page.getByRole("searchbox").fill("q777");
  await link(page, "q7770").waitFor();
  await link(page, "Messages").click();
  await page.locator("th[aria-sort=descending]").waitFor();
  assert.deepEqual((await names(page)).slice(0, 2), ["q7777", "q7770"]);
  await link(page, "Topics 1").click();
  await see(page, "Nothing matches");
  await page.getByRole("searchbox").clear();
  await link(page, "topic").waitFor();
});

test("a refresh leaves focus, selection, typed text and ticks alone", options, async (t) => {
  const { node, page, visit } = await start(t, { config: queues(["first", "second", "third"]) });
  const client = await connect(node);
  const overtake = async (name, count) => {
    await send(client, name, ...messages(count));
    await page.locator("tbody tr:first-child", { hasText: name }).waitFor();
  };
  await visit("entities?sort=messages");
  await link(page, "third").focus();
  await overtake("third", 1);
  assert.ok(await hasFocus(link(page, "third")));
  await link(page, "third").blur();
  await link(page, "second").selectText();
  await overtake("second", 2);
  assert.equal(await page.evaluate(() => getSelection().toString()), "second");
  assert.deepEqual(await names(page), ["second", "third", "first"]);

  await visit("entities/queues/second/messages");
  await page.getByLabel("Select message 2").check();
  await page.keyboard.press("/");
  await page.keyboard.type("a / 2");
  await page.keyboard.press("ArrowLeft");
  await send(client, "second", ...messages(1));
  await link(page, "Ready 3").waitFor();
  await page.keyboard.type("1");
  assert.equal(await page.getByRole("searchbox").inputValue(), "a / 12");
  assert.ok(await page.getByLabel("Select message 2").isChecked());
});

test("a hidden tab asks nothing, and an outage is shown while it lasts", options, async (t) => {
  const { page, visit } = await start(t, { config: queues(["jobs"]), failures: /ERR_INTERNET_DISCONNECTED/ });
  await page.clock.install();
  await visit("connections");
  await refreshed(page);
  // A headless tab is never hidden by itself.
  const pollsAfterHiding = async (hidden) => {
    await page.evaluate((value) => {
      window.polls = 0;
      window.realFetch ??= fetch;
      window.fetch = (url, init) => ((window.polls += url.includes("overview")), window.realFetch(url, init));
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
    await page.clock.runFor(5000);
    return page.evaluate(() => window.polls);
  };
  assert.equal(await pollsAfterHiding(true), 0);
  assert.ok((await pollsAfterHiding(false)) > 0);

  await page.context().setOffline(true);
  await see(page.getByRole("alert"), "The node cannot be reached");
  await see(page, "No connections");
  await page.context().setOffline(false);
  await see(page.getByRole("banner"), "Live");
  assert.equal(await page.locator("#outage").textContent(), "");
});

test("the topology is bounded, even with a cycle", options, async (t) => {
  const fed = Array.from({ length: 12 }, (_, n) => `queue-${n}`);
  const topics = ["a", "b", "lonely", "wide"].map((name) => `[[topic]]\nname = "${name}"\n`).join("");
  const { node, page, visit } = await start(t, { config: queues(fed) + topics });
  await api(node, "POST", "bindings", { source: "a", destination: "b", key: "eu.#" });
  await api(node, "POST", "bindings", { source: "b", destination: "a" });
  for (const destination of fed) await api(node, "POST", "bindings", { source: "wide", destination });

  await visit("topology");
  await link(page, "lonely").waitFor();
  const [cycle, wide] = ["a", "wide"].map((name) => page.getByRole("group", { name: `Bindings of ${name}` }));
  assert.deepEqual(await cycle.locator(".name").allTextContents(), ["a", "b", "a"]);
  assert.match(await cycle.textContent(), /eu\.#/);
  assert.equal(await wide.locator(".queue").count(), 10);
  await link(wide, "More bindings…").click();
  await link(page.getByRole("table", { name: "Bindings" }), "queue-9").waitFor();
});

test("an address that leads nowhere says so", options, async (t) => {
  const { page, visit } = await start(t, { failures: /404/ });
  for (const [path, words] of [
    ["entities/queues/%E0", "No such page"],
    ["entities/queues/gone", 'There is no queue "gone"'],
    ["entities/things/jobs", "No such page"],
    ["entities/queues/..", "A browser cannot put the name"],
    ["connections/7", "There is no connection 7"],
  ]) {
    await visit(path);
    await see(page, words);
  }
});

test("no page is wider than a phone", options, async (t) => {
  const { node, page, visit } = await start(t);
  const name = "long".repeat(50);
  await send(await connect(node, { container_id: name }), name, { body: name, subject: name });
  const [{ id }] = (await api(node, "GET", "connections")).items;
  await page.setViewportSize({ width: 360, height: 720 });
  const queue = `entities/queues/${name}`;
  for (const path of ["", "entities", queue, `${queue}/messages`, `${queue}/messages/1`, `connections/${id}`]) {
    await visit(path);
    await page.reload();
    await page.getByRole("heading", { level: 1 }).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
  }
});
