// The console in headless Chromium. Every test fails on a request to another origin, a breach of the
// content security policy, or an error in the browser's console.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { Node } from "../node.js";

export const options = { timeout: 120_000 };

/** The same as scripts/setup-chromium.sh looks for. */
const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];
const MAX_TAB_STOPS = 100;

let launched;
after(async () => (await launched)?.close());

function launch() {
  const folders = process.env.PATH.split(delimiter);
  const onPath = BROWSERS.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  assert.ok(executablePath, "put chromium on PATH, or set CHROMIUM");
  return (launched ??= chromium.launch({ executablePath, args: ["--disable-quic"] }));
}

/**
 * Starts a node with the other settings, and a blank tab. Chromium logs each request that fails as an
 * error: `failures` matches those that the test provokes.
 */
export async function start(t, { failures, ...settings } = {}) {
  const context = await (await launch()).newContext();
  const faults = [];
  // This comes before the node's end, which the page would report.
  t.after(() => context.close());
  const node = await Node.start(t, { ...settings, servesHttp: true });
  t.after(() => assert.deepEqual(faults, []));

  const page = await context.newPage();
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== node.httpUrl) faults.push(`a request to ${request.url()}`);
  });
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  // Chromium reports each breach of the policy here too.
  page.on("console", (message) => {
    const isProvoked = message.text().startsWith("Failed to load resource") && failures?.test(message.text());
    if (["error", "warning"].includes(message.type()) && !isProvoked) faults.push(message.text());
  });
  return { node, page, faults, visit: (path) => page.goto(`${node.httpUrl}/#/${path}`) };
}

/** A request to the API of a node with no users, which must succeed. */
export async function api(node, method, path, body) {
  const response = await fetch(`${node.httpUrl}/api/v1/${path}`, { method, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

/** Waits until a string is part of one element's text, or a pattern matches it. */
export function see(scope, text) {
  return scope.getByText(text).first().waitFor();
}

export function link(scope, name) {
  return scope.getByRole("link", { name, exact: true });
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

export function hasFocus(locator) {
  return locator.evaluate((element) => element === document.activeElement);
}

/** Presses Tab until the element has the focus, which must then be visible, and presses `key`. */
export async function reach(locator, key = "Enter") {
  const { keyboard } = locator.page();
  for (let stops = 0; !(await hasFocus(locator)); stops++) {
    assert.ok(stops < MAX_TAB_STOPS, `Tab does not reach ${locator}`);
    await keyboard.press("Tab");
  }
  assert.equal(await locator.evaluate((element) => getComputedStyle(element).outlineStyle), "solid");
  await keyboard.press(key);
}

/** Waits until the page has refreshed at least once more: a poll starts only when the last has been drawn. */
export async function refreshed(page) {
  for (let polls = 0; polls < 2; polls++) await page.waitForRequest(/\/overview/);
}
