// The dialog that publishes one message.

/** @import { EntityId } from "../model.js" */
import { call, entityPath } from "../api.js";
import { h } from "../dom.js";
import { isJson } from "../json.js";
import { field, valueIn } from "./controls.js";
import { ask } from "./dialog.js";

/** @param {EntityId} entity */
export function askToPublish(entity) {
  const routing = entity.kind === "topic" ? "The topic routes by it." : undefined;
  ask({
    title: `Publish to ${entity.name}`,
    content: [
      field("Body", h("textarea.code", { name: "body", rows: 6, spellcheck: "false" })),
      h(
        "div.pair",
        field("Subject", h("input", { name: "subject" }), routing),
        field("Content type", h("input", { name: "content_type", placeholder: "application/json" })),
      ),
      field("Properties", h("input.code", { name: "properties", placeholder: '{"region": "eu"}' }), "A JSON object."),
    ],
    verb: "Publish",
    async act({ form }) {
      const { routed } = await call("POST", `${entityPath(entity)}/messages`, { body: messageIn(form) });
      return routed ? "Published 1 message." : "No binding matched the message, so it was dropped.";
    },
  });
}

/** @param {HTMLFormElement} form */
function messageIn(form) {
  const optional = (/** @type {string} */ name) => valueIn(form, name) || undefined;
  const properties = valueIn(form, "properties").trim() || "{}";
  if (!(properties.startsWith("{") && isJson(properties))) {
    throw new Error('the properties must be a JSON object, such as {"region": "eu"}');
  }
  const fields = JSON.stringify({
    body: valueIn(form, "body"),
    // AMQP gives a content type only to data sections.
    body_type: optional("content_type") ? "data" : "text",
    subject: optional("subject"),
    content_type: optional("content_type"),
    durable: true,
  });
  // As they were typed: parsing would round a long integer, and make 5 of 5.0.
  return `{"properties":${properties},${fields.slice(1)}`;
}
