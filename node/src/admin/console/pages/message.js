// One message: its body, its fields, and why it died.

/** @import { EntityId, StoredMessage } from "../model.js" */
/** @import { Query } from "../router.js" */
import { call, entityPath, get, request } from "../api.js";
import { bodyCard } from "../components/body.js";
import { button, toast } from "../components/controls.js";
import { ask } from "../components/dialog.js";
import { icon } from "../components/icons.js";
import { badge, card, facts, heading } from "../components/layout.js";
import { askToRedrive } from "../components/sweep.js";
import { decode } from "../decode.js";
import { h } from "../dom.js";
import { capital, count, shorten, size, time } from "../format.js";
import { asText } from "../json.js";
import { addPage, entityAt, entityHref, href } from "../router.js";

const MAX_FIELDS = 200;
const MAX_FIELD_LENGTH = 4000;
/** Long enough for the browser to have begun saving. */
const DOWNLOAD_MS = 60_000;

addPage({
  path: "entities/:collection/:name/messages/:sequence",
  open(params, { state }) {
    const entity = entityAt(params);
    if (!/^\d+$/.test(params.sequence)) throw new URIError("a message has a number");
    return {
      title: `Message ${params.sequence} of ${entity.name}`,
      loadsOnce: true,
      async load() {
        /** @type {StoredMessage} */
        const stored = await get(`${entityPath(entity)}/messages/${params.sequence}`, { state });
        const body = await decode(stored.message, stored.truncated);
        const { properties, annotations, ...fields } = stored.message;
        const sections = [
          standing(stored),
          fieldsCard("Fields", { ...fields, body: undefined }),
          fieldsCard("Properties", properties),
          fieldsCard("Annotations", annotations),
        ];
        return () => [
          head(entity, stored),
          death(stored),
          h("div.columns.reading", bodyCard(body), h("div.stack", sections)),
        ];
      },
    };
  },
});

/** @param {EntityId} entity @param {StoredMessage} stored */
function head(entity, { sequence, state }) {
  const isDead = state === "dead";
  const query = { state: isDead ? state : null };
  const path = `${entityPath(entity)}/messages/${sequence}`;
  const list = entityHref(entity, "/messages", query);
  const leave = () => location.replace(list);
  const askToDelete = () =>
    ask({
      title: `Delete ${isDead ? "dead letter" : "message"} #${sequence}?`,
      content: h("p", "It is removed from ", h("strong", entity.name), ". This cannot be undone."),
      verb: "Delete",
      isDestructive: true,
      async act() {
        await call("DELETE", path, { query });
        leave();
        return "Deleted 1 message.";
      },
    });
  const redrive = () => askToRedrive(entity, { state, limit: 1, sequences: [sequence] }, leave);
  return heading([`Message #${sequence} `, badge(capital(state), isDead ? "bad" : "accent")], {
    trail: [
      ["Entities", href("entities")],
      [entity.name, entityHref(entity)],
      [isDead ? "Dead letters" : "Messages", list],
    ],
    actions: [
      button("Download", () => download(`${path}/encoded`, query, `message-${sequence}.amqp`)),
      isDead && button("Redrive", redrive, { look: "primary" }),
      (isDead || entity.kind !== "group") && button("Delete", askToDelete, { look: "careful" }),
    ],
  });
}

/** A plain link would not carry the login. @param {string} path @param {Query} query @param {string} fileName */
async function download(path, query, fileName) {
  try {
    const url = URL.createObjectURL(await request("GET", path, { query }));
    h("a", { href: url, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_MS);
  } catch (error) {
    toast(`The download failed: ${error instanceof Error ? error.message : error}.`);
  }
}

/** @param {StoredMessage} stored */
function death({ death }) {
  if (!death) return null;
  const [reason, description] = [death.reason, death.description].map((text) => shorten(text, MAX_FIELD_LENGTH));
  const title = h("p", h("strong", "Dead-lettered in ", h("bdi", death.source), ": ", reason));
  return h("section.callout.bad", { "aria-label": "Why it died" }, icon("dead"), h("div", title, h("p", description)));
}

/** @param {StoredMessage} stored */
function standing({ offset, enqueued_at, expires_at, locked_until, size: bytes, failures }) {
  const rows = facts([
    ["Enqueued", time(enqueued_at)],
    ["Expires", expires_at && time(expires_at)],
    ["Locked until", locked_until && time(locked_until)],
    ["Offset", offset !== null && count(offset)],
    ["Failed deliveries", count(failures)],
    ["Size", size(bytes)],
  ]);
  return card("Delivery", rows);
}

/** @param {string} title @param {Record<string, unknown>} [fields] */
function fieldsCard(title, fields = {}) {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  const rows = facts(
    given.slice(0, MAX_FIELDS).map(([name, value]) => [shorten(name, MAX_FIELD_LENGTH), typed(value)]),
    ".code",
  );
  const rest = given.length > MAX_FIELDS && h("span.muted", `The first ${MAX_FIELDS} of ${count(given.length)}`);
  return given.length > 0 && card(title, rows, rest);
}

/** The API writes `{"$uint": 1}` for a type that JSON lacks, which reads better as `1 uint`. @param {unknown} value */
function typed(value) {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  const [type, inner] = entries.length === 1 && entries[0][0].startsWith("$") ? entries[0] : ["", value];
  return [shorten(asText(inner), MAX_FIELD_LENGTH), type && [" ", h("span.faint", type.slice(1))]];
}
