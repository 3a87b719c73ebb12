// rhea over TLS and WebSocket.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import rhea from "rhea";
import WebSocket from "ws";

import { Node } from "../node.js";
import { connect, send, takeAll } from "./client.js";

const LOGIN = { username: "billing", password: "correct horse" };
const tlsConfig = `
  [[user]]
  name = "${LOGIN.username}"
  password = "${LOGIN.password}"
  send = ["orders"]
  receive = ["orders"]`;

function webSocket(url, protocols, options) {
  return { connection_details: rhea.websocket_connect(WebSocket)(url, protocols, options) };
}

async function assertCarriesMessages(connection) {
  const large = randomBytes(3_000_000);
  await send(connection, "orders", { body: "small" }, { body: large });
  const [first, second, ...others] = await takeAll(connection, "orders");
  assert.equal(first.body, "small");
  assert.ok(large.equals(second.body), "the body changed");
  assert.equal(others.length, 0);
}

test("TLS, with a password", async (t) => {
  const node = await Node.start(t, { tlsConfig });
  const tls = { transport: "tls", servername: "localhost", ca: await node.readPem("ca.pem") };
  await assertCarriesMessages(await connect(node, { ...tls, ...LOGIN }));
});

test("TLS, with a client certificate", async (t) => {
  const node = await Node.start(t, { tlsConfig });
  const [ca, cert, key] = await Promise.all(["ca.pem", "client.pem", "client.key"].map((name) => node.readPem(name)));
  const tls = { transport: "tls", servername: "localhost", ca, cert, key };
  await assertCarriesMessages(await connect(node, { ...tls, enable_sasl_external: true }));
});

test("WebSocket, with the subprotocols of rhea's examples", async (t) => {
  const node = await Node.start(t);
  const url = `ws://${node.host}:${node.port}`;
  await assertCarriesMessages(await connect(node, webSocket(url, ["binary", "AMQPWSB10", "amqp"])));
});

test("secure WebSocket, with a password", async (t) => {
  const node = await Node.start(t, { tlsConfig });
  const transport = webSocket(`wss://${node.host}:${node.port}/ws`, ["amqp"], { ca: await node.readPem("ca.pem") });
  await assertCarriesMessages(await connect(node, { ...transport, ...LOGIN }));
});
