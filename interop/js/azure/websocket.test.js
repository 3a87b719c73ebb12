// @azure/service-bus over WebSocket, which it only speaks with TLS.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ServiceBusClient } from "@azure/service-bus";
import WebSocket from "ws";

import { Node } from "../node.js";
import { receiveOne } from "./client.js";

const tlsConfig = `
  [[queue]]
  name = "orders"
  [[user]]
  name = "billing"
  sas_key = "a key for signatures"
  send = ["orders"]
  receive = ["orders"]`;

test("secure WebSocket, with a shared access key", async (t) => {
  // Hooks run in order, so the client closes while the node is still there.
  let client;
  t.after(() => client?.close());
  const node = await Node.start(t, { tlsConfig });
  const webSocketConstructorOptions = { ca: await node.readPem("ca.pem") };
  client = new ServiceBusClient(
    `Endpoint=sb://${node.host}:${node.port};SharedAccessKeyName=billing;SharedAccessKey=a key for signatures`,
    { webSocketOptions: { webSocket: WebSocket, webSocketConstructorOptions }, retryOptions: { maxRetries: 0 } },
  );
  const body = "x".repeat(200_000);
  await client.createSender("orders").sendMessages({ body });
  const receiver = client.createReceiver("orders");
  const message = await receiveOne(receiver);
  assert.ok(message.body === body, "the body changed");
  await receiver.completeMessage(message);
  assert.deepEqual(await receiver.peekMessages(1), []);
});
