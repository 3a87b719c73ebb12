// Round trips with the rhea client.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import rhea from "rhea";

import { Node } from "../node.js";
import { close, connect, openReceiver, send, takeAll } from "./client.js";

const options = { timeout: 60_000 };
const bodies = (messages) => messages.map((message) => message.body);

test("accepted messages survive a crash, in order", options, async (t) => {
  const node = await Node.start(t);
  const messages = Array.from({ length: 3000 }, (_, number) => ({ body: `order ${number}` }));
  await send(await connect(node), "orders", ...messages);
  await node.crashAndRestart();
  assert.deepEqual(bodies(await takeAll(await connect(node), "orders")), bodies(messages));
});

test("properties are intact", options, async (t) => {
  const connection = await connect(await Node.start(t));
  const sent = {
    durable: true,
    priority: 7,
    message_id: "order-1",
    to: "orders",
    subject: "created",
    reply_to: "replies",
    correlation_id: 42,
    content_type: "text/plain",
    content_encoding: "identity",
    creation_time: new Date(1_700_000_000_123),
    group_id: "customer-7",
    group_sequence: 3,
    application_properties: { string: "grüße", negative: -8, double: 2.5, boolean: true },
    footer: { "x-checksum": 9 },
    body: "body",
  };
  await send(connection, "orders", { ...sent, message_annotations: { "x-origin": "test" } });
  const [got] = await takeAll(connection, "orders");
  for (const [field, value] of Object.entries(sent)) assert.deepEqual(got[field], value, field);
  assert.equal(got.message_annotations["x-origin"], "test");
});

test("bodies keep their types", options, async (t) => {
  const connection = await connect(await Node.start(t));
  const sent = [
    "grüße",
    -(2 ** 40),
    2.5,
    true,
    new Date(1_700_000_000_123),
    Buffer.from([0, 1, 255]),
    [1, "two", null],
    { key: { nested: [1] } },
    rhea.message.data_section(Buffer.from("data")),
    rhea.message.data_sections([Buffer.from("first"), Buffer.from("second")]),
    rhea.message.sequence_section([1, "two"]),
  ];
  await send(connection, "orders", ...sent.map((body) => ({ body })));
  assert.deepEqual(bodies(await takeAll(connection, "orders")), sent);
});

test("a message of many frames is intact", options, async (t) => {
  const connection = await connect(await Node.start(t));
  const content = randomBytes(4 << 20);
  assert.ok(connection.max_frame_size < content.length);
  await send(connection, "orders", { body: rhea.message.data_section(content) });
  const [got] = await takeAll(connection, "orders");
  assert.ok(content.equals(got.body.content));
});

test("each outcome has its effect", options, async (t) => {
  const connection = await connect(await Node.start(t));
  await send(connection, "orders", { body: "retried" });
  const { link, receive } = await openReceiver(connection, "orders", 10);
  const expect = async (body, failures) => {
    const { message, delivery } = await receive();
    assert.deepEqual([message.body, message.delivery_count ?? 0], [body, failures]);
    return delivery;
  };

  (await expect("retried", 0)).release();
  (await expect("retried", 0)).modified({ delivery_failed: true });
  (await expect("retried", 1)).accept();
  await send(connection, "orders", { body: "refused" });
  (await expect("refused", 0)).reject({ condition: "amqp:decode-error" });
  await close(link);

  const deadLetters = await openReceiver(connection, "orders/$DeadLetterQueue", 1);
  assert.equal((await deadLetters.receive()).message.body, "refused");
  assert.deepEqual(await takeAll(connection, "orders"), []);
});

test("a drain brings what is waiting and uses up the credit", options, async (t) => {
  const connection = await connect(await Node.start(t));
  await send(connection, "orders", { body: "one" }, { body: "two" });
  const { link, receive } = await openReceiver(connection, "orders", 10);
  const drained = new Promise((resolve) => link.once("receiver_drained", resolve));
  link.drain_credit();
  await drained;
  assert.equal(link.credit, 0);
  for (const body of ["one", "two"]) assert.equal((await receive()).message.body, body);

  await send(connection, "orders", { body: "for another receiver" });
  assert.deepEqual(bodies(await takeAll(connection, "orders")), ["for another receiver"]);
});

test("a reply reaches a dynamic queue through the anonymous relay", options, async (t) => {
  const node = await Node.start(t);
  const [requester, responder] = [await connect(node), await connect(node)];
  const replies = await openReceiver(requester, { dynamic: true }, 1);
  await send(requester, "requests", { reply_to: replies.link.source.address, message_id: 1, body: "ping" });

  const [request] = await takeAll(responder, "requests");
  await send(responder, { target: {} }, { to: request.reply_to, correlation_id: request.message_id, body: "pong" });

  const { message } = await replies.receive();
  assert.deepEqual([message.correlation_id, message.body], [1, "pong"]);
});
