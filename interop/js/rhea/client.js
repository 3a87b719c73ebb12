// Promises over rhea's events.

import assert from "node:assert/strict";
import { on, once } from "node:events";

import rhea from "rhea";

export async function connect(node, options = {}) {
  const address = { host: node.host, port: node.port };
  const connection = rhea.create_container().connect({ ...address, reconnect: false, ...options });
  // Every test ends by killing its node; without a listener, rhea warns of that.
  connection.on("disconnected", () => {});
  await once(connection, "connection_open");
  return connection;
}

/** Sends messages without waiting in between, and requires each to be accepted. */
export async function send(connection, target, ...messages) {
  const sender = connection.open_sender(target);
  const settlements = on(sender, "settled");
  for (const message of messages) {
    while (!sender.sendable()) await once(sender, "sendable");
    sender.send(message);
  }
  for (let left = messages.length; left > 0; left--) {
    const { delivery } = await next(settlements);
    assert.ok(rhea.message.is_accepted(delivery.remote_state.described()), "the message was not accepted");
  }
}

/** A receiver that neither renews its credit nor settles by itself. */
export async function openReceiver(connection, source, credit) {
  const link = connection.open_receiver({ source, credit_window: 0, autoaccept: false });
  const arrivals = on(link, "message");
  await once(link, "receiver_open");
  if (credit > 0) link.add_credit(credit);
  return { link, receive: () => next(arrivals) };
}

/** Accepts and returns everything in a queue; a drain shows where it ends. */
export async function takeAll(connection, address) {
  const { link } = await openReceiver(connection, address, 0);
  const messages = [];
  link.on("message", ({ message, delivery }) => {
    messages.push(message);
    delivery.accept();
  });
  link.add_credit(100_000);
  link.drain_credit();
  await once(link, "receiver_drained");
  await close(link);
  return messages;
}

export async function close(link) {
  link.close();
  await once(link, "receiver_close");
}

async function next(events) {
  const { value } = await events.next();
  return value[0];
}
