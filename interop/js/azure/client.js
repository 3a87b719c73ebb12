// A node with given entities, and the Azure Service Bus SDK connected to it.

import assert from "node:assert/strict";

import { ServiceBusClient } from "@azure/service-bus";

import { Node } from "../node.js";

const WAIT_MS = 10_000;

/** `namespace` has the `Queues` and `Topics` of the emulator's Config.json. */
export async function connect(t, namespace) {
  // Hooks run in order, so the client closes while the node is still there.
  let client;
  t.after(() => client?.close());
  const azureConfig = { UserConfig: { Namespaces: [{ Name: "test", ...namespace }] } };
  const { host, port } = await Node.start(t, { azureConfig });
  client = new ServiceBusClient(
    `Endpoint=sb://${host}:${port};SharedAccessKeyName=test;SharedAccessKey=test;UseDevelopmentEmulator=true`,
    // A retry would hide a fault.
    { retryOptions: { maxRetries: 0, timeoutInMs: WAIT_MS } },
  );
  return client;
}

/** One queue, `orders`, with a sender and a peek-lock receiver that renews no lock by itself. */
export async function openQueue(t, properties = {}) {
  const client = await connect(t, { Queues: [{ Name: "orders", Properties: properties }] });
  const receiver = client.createReceiver("orders", { maxAutoLockRenewalDurationInMs: 0 });
  return { client, sender: client.createSender("orders"), receiver };
}

export async function receive(receiver, count) {
  const messages = [];
  while (messages.length < count) {
    const more = await receiver.receiveMessages(count - messages.length, { maxWaitTimeInMs: WAIT_MS });
    assert.ok(more.length > 0, `only ${messages.length} of ${count} messages came`);
    messages.push(...more);
  }
  return messages;
}

export async function receiveOne(receiver) {
  return (await receive(receiver, 1))[0];
}

/** A renewal may fall in the same millisecond as the last, so it has several tries. */
export async function assertRenews(until, renew) {
  for (let tries = 0; tries < 100; tries++) if ((await renew()) > until) return;
  assert.fail("the lock was not extended");
}

export function bodies(messages) {
  return messages.map((message) => message.body);
}

export function withBodies(...texts) {
  return texts.map((body) => ({ body }));
}
