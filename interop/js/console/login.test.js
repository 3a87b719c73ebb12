// A node with users, and virtual hosts.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { test } from "node:test";

import { button, hasFocus, link, options, see, start } from "./browser.js";

const config = `
  [[queue]]
  name = "orders"

  [[user]]
  name = "zoë"
  password = "pass:wört"
  virtual_hosts = ["*"]
  receive = ["*"]
  manage = ["*"]

  [[user]]
  name = "watcher"
  password = "secret"
  sas_key = "key"
  monitor = true`;

async function logIn(page, name, password) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

function signature(user, key, expiry) {
  const resource = encodeURIComponent("sb://localhost/");
  const signed = createHmac("sha256", key).update(`${resource}\n${expiry}`).digest("base64");
  return `SharedAccessSignature sr=${resource}&sig=${encodeURIComponent(signed)}&se=${expiry}&skn=${user}`;
}

test("a login leads to the page that was asked for, and lasts until logging out", options, async (t) => {
  const { page, visit } = await start(t, { config, failures: /401/ });
  await visit("entities/queues/orders");
  assert.ok(await hasFocus(page.getByLabel("Name")));
  await logIn(page, "zoë", "wrong");
  await see(page.getByRole("alert"), "The name or password is wrong");
  await logIn(page, "zoë", "pass:wört");
  await see(page, "Durable queue");
  await page.reload();
  await see(page.getByRole("banner"), "zoë");
  assert.deepEqual(await page.evaluate(() => [localStorage.length, document.cookie]), [0, ""]);

  await button(page, "Log out").click();
  await button(page, "Log in").waitFor();
  assert.doesNotMatch(await page.locator("html").textContent(), /orders|zoë/);
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a token logs in, and a missing right is named", options, async (t) => {
  const { page, visit } = await start(t, { config, failures: /401|403/ });
  await visit("entities");
  await page.getByLabel("Token").fill(signature("watcher", "key", 4_000_000_000));
  await page.keyboard.press("Enter");
  await see(page.getByRole("banner"), "watcher");
  await button(page, "Log out").click();

  await logIn(page, "watcher", "secret");
  await link(page, "orders").click();
  await button(page, "Publish").click();
  await button(page.getByRole("dialog"), "Publish").click();
  await see(page.getByRole("dialog").getByRole("alert"), /send/);
  await page.keyboard.press("Escape");
  await link(page, "Browse").click();
  await see(page, "You have no right to see this");
});

test("a login that has lapsed is tried once, so the address is not locked out", options, async (t) => {
  const { page, visit } = await start(t, { config, failures: /401/ });
  const expired = `Bearer ${signature("watcher", "key", 1)}`;
  await page.addInitScript((login) => sessionStorage.setItem("amqp10.authorization", login), expired);
  await page.clock.install();
  const logins = [];
  page.on("request", (request) => request.url().includes("/api/") && logins.push(request.headers().authorization));
  await visit("");
  await see(page, "Your login has ended");
  await page.clock.runFor(60_000);
  await logIn(page, "watcher", "secret");
  await see(page, "All is well");
  assert.equal(logins.filter((login) => !login?.startsWith("Basic")).length, 1);
});

test("the switcher moves between virtual hosts", options, async (t) => {
  const queues = [{ vhost: "shop/eu", name: "carts", durable: true, auto_delete: false, arguments: {} }];
  const definitions = { vhosts: [{ name: "shop/eu" }], queues };
  const { page, visit } = await start(t, { config, definitions, failures: /401|404/ });
  await visit("entities");
  await logIn(page, "zoë", "pass:wört");
  await link(page, "orders").waitFor();
  const switcher = page.getByRole("combobox", { name: "Virtual host" });
  await switcher.selectOption("shop/eu");
  await link(page, "carts").click();
  await see(page, "Durable queue");
  await page.goBack();
  await page.goBack();
  await link(page, "orders").waitFor();
  assert.equal(await switcher.inputValue(), "/");

  await visit("?vhost=gone");
  await link(page, "Go to the default virtual host").click();
  await see(page, "All is well");
});
