// Whatever clients send is shown as text, and as it was sent.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { deflateRawSync, deflateSync, gzipSync } from "node:zlib";

import rhea from "rhea";

import { connect, openReceiver, send } from "../rhea/client.js";
import { api, button, link, options, see, start } from "./browser.js";

const MARKUP = `"'><img src=x onerror=alert(1)><b>#?%2F&`;
const SENT = `${MARKUP}\u202Eexe.txt`;
const SHOWN = `${MARKUP}U+202Eexe.txt`;

const data = (bytes, content_encoding) => ({ body: rhea.message.data_section(Buffer.from(bytes)), content_encoding });

test("markup and bidi controls in names and bodies are text on every page", options, async (t) => {
  const { node, page, visit } = await start(t);
  const name = encodeURIComponent(SENT);
  await api(node, "PUT", `queues/${name}`, {});
  await api(node, "PUT", `topics/${name}`, {});
  await api(node, "POST", "bindings", { source: SENT, destination: SENT, destination_kind: "queue", key: SENT });
  const client = await connect(node, { container_id: SENT, properties: { product: SENT } });
  const message = { body: `${SENT}\0`, subject: SENT, application_properties: { [SENT]: SENT } };
  await send(client, { name: SENT, target: `queue://${SENT}` }, message);
  const consumer = await openReceiver(client, `queue://${SENT}`, 1);
  (await consumer.receive()).delivery.reject({ condition: "failed", description: SENT });

  const showsText = async (title, text = SHOWN) => {
    await page.getByRole("heading", { name: title }).first().waitFor();
    await see(page.getByRole("main"), text);
    assert.equal(await page.locator("main img, dialog img, b").count(), 0);
    assert.doesNotMatch((await page.locator("html").textContent()) + (await page.title()), /[\u202E\0]/);
  };
  await visit("");
  await showsText("Overview");
  await link(page, "1 dead letter").click();
  await showsText("Dead letters");
  await link(page, "#1").click();
  await showsText("Message #1", `${SHOWN}U+0000`);
  await button(page, "Delete").click();
  await see(page.getByRole("dialog"), SHOWN);
  await showsText("Delete dead letter #1?");
  await visit(`entities/queues/${name}`);
  await showsText("Bindings");
  await visit("entities");
  await showsText("Entities");
  await visit("topology");
  await showsText("Topology", "<img src=x one…");
  await visit("connections");
  await showsText("Connections");
  await page.getByRole("table").getByRole("link").click();
  await showsText("Links");
});

test("bodies are decoded", options, async (t) => {
  const { node, page, visit } = await start(t);
  const long = rhea.types.wrap_long(Buffer.from("7fffffffffffffff", "hex"));
  const nested = "[".repeat(20_000) + "]".repeat(20_000);
  const zeros = (row) =>
    `${(row * 16).toString(16).padStart(8, "0")}${`  00${" 00".repeat(7)}`.repeat(2)}  ${"·".repeat(16)}`;
  const cases = [
    [
      "JSON keeps its digits, its order and its repeats",
      data('{"id":9007199254740993, "2":1.10,"1":[ ],"1":["a\\":,{"]}'),
      '{\n  "id": 9007199254740993,\n  "2": 1.10,\n  "1": [],\n  "1": [\n    "a\\":,{"\n  ]\n}',
    ],
    ["an AMQP long keeps its digits", { body: long }, '{\n  "$long": "9223372036854775807"\n}'],
    ["text keeps its lines", { body: "grüße\n\tzwei\r" }, "grüße\n\tzweiU+000D"],
    ["binary", data([0xff, 0, 0x41]), `00000000  ${"ff 00 41".padEnd(48)}  ··A`],
    ["gzip", data(gzipSync("[1]"), "gzip"), "[\n  1\n]", "Unpacked from gzip."],
    ["deflate", data(deflateSync("packed"), "deflate"), "packed"],
    ["deflate with no header", data(deflateRawSync("packed"), "Deflate"), "packed"],
    ["a false encoding", data("plain", "gzip"), "plain", "It is not valid gzip"],
    ["64 MiB in 64 KiB", data(gzipSync(Buffer.alloc(64 << 20, "a")), "gzip"), "a".repeat(256 << 10), "first 256 KiB"],
    ["deep nesting is not laid out", { body: nested }, nested],
    ["zeros are binary", data(Buffer.alloc(4096)), Array.from({ length: 256 }, (_, row) => zeros(row)).join("\n")],
    ["marks are bounded", { body: `"${"\u200B".repeat(2002)}"` }, `"${"U+200B".repeat(2000)}\uFFFD\uFFFD"`],
    ["a cut through a character", { body: "€".repeat(100_000) }, "€".repeat(87_381), "first 256 KiB"],
  ];
  await send(await connect(node), "bodies", ...cases.map(([, message]) => message));
  for (const [index, [name, , shown, note]] of cases.entries()) {
    await visit(`entities/queues/bodies/messages/${index + 1}`);
    await see(page.getByRole("heading"), `Message #${index + 1} `);
    assert.equal(await page.locator("pre").textContent(), shown, name);
    if (note) await see(page, note);
  }

  await link(page, "Hex").click();
  await see(page, "00000000  e2 82 ac e2");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  assert.equal(rhea.message.decode(await readFile(await download.path())).body, "€".repeat(100_000));
});

test("the browser is told to refuse markup, inline code and framing", options, async (t) => {
  const { page, visit, faults } = await start(t);
  const headers = (await visit("")).headers();
  assert.match(headers["content-security-policy"], /default-src 'none'.*frame-ancestors 'none'/);
  assert.equal(headers["x-content-type-options"], "nosniff");
  assert.equal(headers["cache-control"], "no-cache");
  await see(page, "No queues yet");
  assert.deepEqual(faults, []);

  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
  const refusal = page.waitForEvent("console", (message) => /inline style/.test(message.text()));
  await page.evaluate(() => document.body.setAttribute("style", "color: red"));
  await refusal;
  // Which also shows that the other tests would notice a breach.
  assert.equal(faults.splice(0).length, 2);
});
