// Subscriptions and their rules with @azure/service-bus.

import assert from "node:assert/strict";
import { test } from "node:test";

import { bodies, connect, receive } from "./client.js";

const EVENTS = [
  { body: "small", subject: "created", applicationProperties: { region: "eu", total: 5 } },
  { body: "large", subject: "paid", applicationProperties: { region: "eu", total: 500 } },
  { body: "abroad", subject: "paid", applicationProperties: { region: "us", total: 500 } },
];

function topic(...Subscriptions) {
  return { Topics: [{ Name: "events", Subscriptions }] };
}

/** Removes and returns all that a subscription holds. */
async function takeAll(client, subscription) {
  const receiver = client.createReceiver("events", subscription, { receiveMode: "receiveAndDelete" });
  const messages = await receive(receiver, (await receiver.peekMessages(100)).length);
  await receiver.close();
  return messages;
}

test("each subscription gets what its rule matches", async (t) => {
  const sql = { FilterType: "Sql", SqlFilter: { SqlExpression: "region = 'eu' AND total > 100" } };
  const correlation = { FilterType: "Correlation", CorrelationFilter: { Label: "paid" } };
  const client = await connect(
    t,
    topic(
      { Name: "all" },
      { Name: "sql", Rules: [{ Name: "large", Properties: sql }] },
      { Name: "correlation", Rules: [{ Name: "paid", Properties: correlation }] },
    ),
  );
  await client.createSender("events").sendMessages(EVENTS);
  assert.deepEqual(bodies(await takeAll(client, "all")), ["small", "large", "abroad"]);
  assert.deepEqual(bodies(await takeAll(client, "sql")), ["large"]);
  assert.deepEqual(bodies(await takeAll(client, "correlation")), ["large", "abroad"]);
});

test("rules are added, listed and removed at run time", async (t) => {
  const client = await connect(t, topic({ Name: "audit" }));
  const rules = client.createRuleManager("events", "audit");
  await rules.deleteRule("$Default");
  await rules.createRule("cheap", { sqlExpression: "total < 10" }, { sqlExpression: "SET tier = 'low'" });
  await rules.createRule("us", { subject: "paid", applicationProperties: { region: "us" } });
  await assert.rejects(rules.createRule("us", { subject: "x" }), { code: "MessagingEntityAlreadyExists" });
  const listed = [];
  for await (const rule of rules.listRules()) listed.push(rule);
  const [cheap, us] = listed;
  assert.deepEqual(listed.map((rule) => rule.name), ["cheap", "us"]);
  assert.deepEqual([cheap.filter.sqlExpression, cheap.action.sqlExpression], ["total < 10", "SET tier = 'low'"]);
  assert.deepEqual([us.filter.subject, us.filter.applicationProperties], ["paid", { region: "us" }]);

  const sender = client.createSender("events");
  await sender.sendMessages(EVENTS);
  const matched = await takeAll(client, "audit");
  assert.deepEqual(bodies(matched), ["small", "abroad"]);
  assert.deepEqual(matched[0].applicationProperties, { region: "eu", total: 5, tier: "low", RuleName: "cheap" });
  await rules.deleteRule("cheap");
  await sender.sendMessages(EVENTS);
  assert.deepEqual(bodies(await takeAll(client, "audit")), ["abroad"]);
});
