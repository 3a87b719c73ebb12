// The message browser. Its counts are live, but its list holds still until it is refreshed: a search may be
// costly, and rows must not move while they are being picked.

/** @import { Entity, Page, State, StoredMessage } from "../model.js" */
import { ApiError, entityPath, get, orRefusal } from "../api.js";
import { PREVIEW_BYTES, preview } from "../components/body.js";
import { button, pager, search, tabs } from "../components/controls.js";
import { isConsumed } from "../components/entity.js";
import { badge, empty, heading, refusal } from "../components/layout.js";
import { askToPurge, askToRedrive } from "../components/sweep.js";
import { figure, table } from "../components/table.js";
import { h } from "../dom.js";
import { capital, count, shorten, size, time } from "../format.js";
import { redraw, reload } from "../refresh.js";
import { addPage, entityAt, entityHref, href, hrefWith } from "../router.js";
import { getEntity } from "../samples.js";

/** @typedef {{ entity: Entity, state?: State, selector?: string, picked: Set<number> }} Browsing */

const PAGE_SIZE = 25;
/** @type {State[]} */
const STATES = ["ready", "locked", "scheduled", "deferred", "dead"];

addPage({
  path: "entities/:collection/:name/messages",
  open(params, { selector, after, ...query }) {
    const id = entityAt(params);
    const state = STATES.find((it) => it === query.state);
    /** @type {Set<number>} */
    const picked = new Set();
    /** @type {Page<StoredMessage> | ApiError | undefined} */
    let kept;
    return {
      title: `Messages of ${id.name}`,
      async load() {
        const browsing = { entity: await getEntity(id), state, selector, picked };
        const search = { state, selector, after, limit: PAGE_SIZE, body_bytes: PREVIEW_BYTES };
        const page = (kept ??= await orRefusal(get(`${entityPath(id)}/messages`, search)));
        return () => draw(browsing, page);
      },
    };
  },
});

/** @param {Browsing} browsing @param {Page<StoredMessage> | ApiError} page */
function draw(browsing, page) {
  const { entity, state } = browsing;
  const choices = [undefined, ...(isConsumed(entity) ? STATES : [])].map((it) => ({
    label: it ? capital(it) : "All live",
    count: count(entity.depth[it ?? "messages"]),
    href: hrefWith({ state: it }),
    isCurrent: it === state,
  }));
  const selector = search("selector", "Selector", {
    placeholder: "Selector, as in region = 'eu'",
    waitsForEnter: true,
  });
  return [
    heading(state === "dead" ? "Dead letters" : "Messages", {
      trail: [
        ["Entities", href("entities")],
        [entity.name, entityHref(entity)],
      ],
      actions: actions(browsing),
    }),
    h(
      "section.card",
      h("div.toolbar", tabs("State", choices), selector),
      page instanceof ApiError ? refusal(page) : [list(browsing, page), pager(page.next)],
    ),
  ];
}

/** @param {Browsing} browsing */
function canPurge({ entity, state }) {
  return state === "dead" || (state !== "locked" && entity.kind !== "group");
}

/** @param {Browsing} browsing */
function actions(browsing) {
  const { entity, state, selector, picked } = browsing;
  const { depth } = entity;
  const choice =
    picked.size > 0
      ? { state, limit: picked.size, sequences: [...picked] }
      : { state, limit: state ? depth[state] : depth.messages - depth.locked, selector };
  const scope = picked.size > 0 ? `${picked.size} selected` : selector ? "matching" : "all";
  const isOff = choice.limit === 0;
  return [
    button("Refresh", reload),
    state === "dead" && button(`Redrive ${scope}`, () => askToRedrive(entity, choice), { look: "primary", isOff }),
    canPurge(browsing) && button(`Purge ${scope}`, () => askToPurge(entity, choice), { look: "careful", isOff }),
  ];
}

/** @param {Browsing} browsing @param {Page<StoredMessage>} page */
function list(browsing, { items, next }) {
  const { entity, state, selector, picked } = browsing;
  if (items.length === 0 && next) return empty("No match yet", "The queue is long. Next searches further.", "search");
  if (items.length === 0) return empty(selector ? "No message matches" : "No messages", undefined, entity.kind);
  const isDead = state === "dead";
  const pickable = items.filter((it) => it.state !== "locked");
  const checkbox = (/** @type {string} */ label, /** @type {StoredMessage[]} */ messages) => {
    const checked = messages.length > 0 && messages.every(({ sequence }) => picked.has(sequence));
    const onchange = () => {
      for (const { sequence } of messages) picked[checked ? "delete" : "add"](sequence);
      redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
  };
  const link = (/** @type {StoredMessage} */ { sequence }) =>
    h("a", { href: entityHref(entity, `/messages/${sequence}`, { state: isDead ? state : null }) }, `#${sequence}`);
  const content = (/** @type {StoredMessage} */ { message }) => [
    preview(message),
    message.subject && h("small", shorten(message.subject, PREVIEW_BYTES)),
  ];
  const death = (/** @type {StoredMessage} */ { death }) =>
    death && [badge(shorten(death.reason, 40), "bad"), h("small", shorten(death.description, PREVIEW_BYTES))];
  return table("Messages", items, ({ sequence }) => sequence, [
    canPurge(browsing) && {
      label: checkbox("Select this page", pickable),
      look: "pick",
      cell: (it) => it.state !== "locked" && checkbox(`Select message ${it.sequence}`, [it]),
    },
    { label: "Number", cell: link },
    { label: "Body", look: "wide.clipped", cell: content },
    isDead && { label: "Why it died", look: "cause.clipped", cell: death },
    !state &&
      isConsumed(entity) && {
        label: "State",
        cell: (it) => badge(capital(it.state), it.state === "ready" ? "" : "accent"),
      },
    !isDead &&
      isConsumed(entity) && { label: "Failures", look: "number.minor", cell: (it) => figure(it.failures, "bad") },
    { label: "Size", look: "number.minor", cell: (it) => size(it.size) },
    { label: "Enqueued", look: "number.minor.muted", cell: (it) => time(it.enqueued_at) },
  ]);
}
