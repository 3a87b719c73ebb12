// Sessions with @azure/service-bus.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertRenews, bodies, openQueue, receive, receiveOne } from "./client.js";

const SESSIONS = { RequiresSession: true };

test("a named session has one holder, who gets its messages in order", async (t) => {
  const { client, sender } = await openQueue(t, SESSIONS);
  for (const body of ["a1", "b1", "a2"]) await sender.sendMessages({ body, sessionId: body[0] });
  const session = await client.acceptSession("orders", "a");
  await assert.rejects(client.acceptSession("orders", "a"), { code: "SessionCannotBeLocked" });
  assert.deepEqual(bodies(await session.peekMessages(10)), ["a1", "a2"]);
  const messages = await receive(session, 2);
  assert.deepEqual(bodies(messages), ["a1", "a2"]);
  await assertRenews(session.sessionLockedUntilUtc, () => session.renewSessionLock());
  await session.completeMessage(messages[0]);
  await session.close();
  assert.equal((await receiveOne(await client.acceptSession("orders", "a"))).body, "a2");
});

test("the next available session is one that nobody holds, and is waited for", async (t) => {
  const { client, sender } = await openQueue(t, SESSIONS);
  await sender.sendMessages({ body: "a1", sessionId: "a" });
  assert.equal((await client.acceptNextSession("orders")).sessionId, "a");
  const [next] = await Promise.all([
    client.acceptNextSession("orders"),
    sender.sendMessages({ body: "b1", sessionId: "b" }),
  ]);
  assert.deepEqual([next.sessionId, (await receiveOne(next)).body], ["b", "b1"]);
});

test("a session's state outlasts its holder", async (t) => {
  const { client } = await openQueue(t, SESSIONS);
  const first = await client.acceptSession("orders", "a");
  assert.equal(await first.getSessionState(), null);
  await first.setSessionState({ step: 2 });
  await first.close();
  const second = await client.acceptSession("orders", "a");
  assert.deepEqual(await second.getSessionState(), { step: 2 });
  await second.setSessionState(null);
  assert.equal(await second.getSessionState(), null);
});
