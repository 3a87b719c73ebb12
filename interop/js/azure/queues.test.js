// Queues with @azure/service-bus.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertRenews, bodies, openQueue, receive, receiveOne, withBodies } from "./client.js";

test("a message arrives intact, with what the broker adds", async (t) => {
  const { sender, receiver } = await openQueue(t);
  const sent = {
    body: { item: "grüße", count: 3 },
    messageId: "order-1",
    correlationId: "cart-7",
    subject: "created",
    contentType: "application/json",
    to: "billing",
    replyTo: "replies",
    timeToLive: 600_000,
    applicationProperties: { region: "eu", count: 3, debt: -2, price: 2.5, urgent: true },
  };
  await sender.sendMessages(sent);
  const message = await receiveOne(receiver);
  for (const [field, value] of Object.entries(sent)) assert.deepEqual(message[field], value, field);
  assert.equal(message.sequenceNumber.toNumber(), 1);
  assert.equal(message.deliveryCount, 0);
  assert.equal(message.state, "active");
  assert.equal(message.expiresAtUtc - message.enqueuedTimeUtc, sent.timeToLive);
  assert.ok(message.lockedUntilUtc > message.enqueuedTimeUtc);
});

test("a batch filled to the limit arrives whole and in order", async (t) => {
  const { client, sender } = await openQueue(t);
  const batch = await sender.createMessageBatch();
  const numbered = (number) => String(number).padEnd(10_000);
  while (batch.tryAddMessage({ body: numbered(batch.count) }) && batch.count < 1000);
  assert.ok(batch.maxSizeInBytes - batch.sizeInBytes < 11_000, `the SDK fills a batch to ${batch.maxSizeInBytes}`);
  await sender.sendMessages(batch);
  const receiver = client.createReceiver("orders", { receiveMode: "receiveAndDelete" });
  const expected = Array.from({ length: batch.count }, (_, number) => numbered(number));
  assert.deepEqual(bodies(await receive(receiver, batch.count)), expected);
  assert.deepEqual(await receiver.peekMessages(1), []);
});

test("complete removes a message, and abandon brings it back until the limit", async (t) => {
  const { client, sender, receiver } = await openQueue(t, { MaxDeliveryCount: 2 });
  await sender.sendMessages(withBodies("good", "bad"));
  const [good, bad] = await receive(receiver, 2);
  await receiver.completeMessage(good);
  await receiver.abandonMessage(bad, { attempt: "first" });
  const again = await receiveOne(receiver);
  assert.deepEqual([again.body, again.deliveryCount, again.applicationProperties], ["bad", 1, { attempt: "first" }]);
  await receiver.abandonMessage(again);
  const dead = await receiveOne(client.createReceiver("orders", { subQueueType: "deadLetter" }));
  assert.deepEqual([dead.body, dead.deadLetterReason], ["bad", "MaxDeliveryCountExceeded"]);
  assert.deepEqual(await receiver.peekMessages(1), []);
});

test("a dead letter keeps its reason", async (t) => {
  const { client, sender, receiver } = await openQueue(t);
  await sender.sendMessages({ body: "bad" });
  const why = { deadLetterReason: "invalid", deadLetterErrorDescription: "no such item", line: 4 };
  await receiver.deadLetterMessage(await receiveOne(receiver), why);
  const deadLetters = client.createReceiver("orders", { subQueueType: "deadLetter" });
  const dead = await receiveOne(deadLetters);
  assert.deepEqual(
    [dead.body, dead.deadLetterReason, dead.deadLetterErrorDescription, dead.applicationProperties.line],
    ["bad", "invalid", "no such item", 4],
  );
  await deadLetters.completeMessage(dead);
  assert.deepEqual(await deadLetters.peekMessages(1), []);
});

test("a deferred message is reached by its number alone", async (t) => {
  const { sender, receiver } = await openQueue(t);
  await sender.sendMessages(withBodies("later", "now"));
  const later = await receiveOne(receiver);
  await receiver.deferMessage(later);
  const now = await receiveOne(receiver);
  assert.equal(now.body, "now");
  await receiver.completeMessage(now);
  const [deferred] = await receiver.receiveDeferredMessages(later.sequenceNumber);
  assert.deepEqual([deferred.body, deferred.state], ["later", "deferred"]);
  await receiver.completeMessage(deferred);
  await assert.rejects(receiver.receiveDeferredMessages(later.sequenceNumber), { code: "MessageNotFound" });
});

test("a lock is renewed while it is held, and not once it has run out", async (t) => {
  const { client, sender, receiver } = await openQueue(t, { LockDuration: "PT2S" });
  await sender.sendMessages({ body: "slow" });
  const message = await receiveOne(receiver);
  await assertRenews(message.lockedUntilUtc, () => receiver.renewMessageLock(message));
  const again = await receiveOne(client.createReceiver("orders", { maxAutoLockRenewalDurationInMs: 0 }));
  assert.equal(again.deliveryCount, 1);
  await assert.rejects(receiver.renewMessageLock(message), { code: "MessageLockLost" });
  await assert.rejects(receiver.completeMessage(message), { code: "MessageLockLost" });
});

test("peek pages through a queue and takes nothing", async (t) => {
  const { sender, receiver } = await openQueue(t);
  await sender.sendMessages(withBodies("a", "b", "c"));
  assert.deepEqual(bodies(await receiver.peekMessages(2)), ["a", "b"]);
  assert.deepEqual(bodies(await receiver.peekMessages(2)), ["c"]);
  assert.deepEqual(await receiver.peekMessages(2), []);
  // Fewer are there than are asked for, so the SDK ends with a drain.
  assert.deepEqual(bodies(await receiver.receiveMessages(10)), ["a", "b", "c"]);
});

test("a scheduled message comes when it is due, unless it is cancelled", async (t) => {
  const { sender, receiver } = await openQueue(t);
  const inAnHour = new Date(Date.now() + 3_600_000);
  const [, cancelled] = await sender.scheduleMessages(withBodies("kept", "cancelled"), inAnHour);
  await sender.cancelScheduledMessages(cancelled);
  const due = new Date(Date.now() + 300);
  await sender.scheduleMessages({ body: "soon" }, due);
  const soon = await receiveOne(receiver);
  assert.deepEqual([soon.body, soon.scheduledEnqueueTimeUtc], ["soon", due]);
  assert.ok(soon.enqueuedTimeUtc >= due);
  await receiver.completeMessage(soon);
  const left = await receiver.peekMessages(10);
  assert.deepEqual([bodies(left), left[0].state], [["kept"], "scheduled"]);
});

test("a missing queue is named as such, and the client carries on", async (t) => {
  const { client, sender, receiver } = await openQueue(t);
  const absent = client.createSender("absent");
  await assert.rejects(absent.sendMessages({ body: "lost" }), { code: "MessagingEntityNotFound" });
  await sender.sendMessages({ body: "found" });
  const heard = new Promise((processMessage, processError) => {
    receiver.subscribe({ processMessage, processError }, { autoCompleteMessages: false });
  });
  assert.equal((await heard).body, "found");
});
