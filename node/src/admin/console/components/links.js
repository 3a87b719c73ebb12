// A table of links: who consumes or produces, what they hold, and for how long.

/** @import { EntityId, Link } from "../model.js" */
import { call } from "../api.js";
import { h } from "../dom.js";
import { NONE, capital, count, duration, plural } from "../format.js";
import { entityHref, href } from "../router.js";
import { button, field, valueIn } from "./controls.js";
import { ask } from "./dialog.js";
import { badge } from "./layout.js";
import { figure, table } from "./table.js";

/** @typedef {EntityId & { state?: "dead" }} Source An entity, or its dead letters. */

/** A consumer that holds messages and settles none for this long is called stuck. */
const STUCK_SECONDS = 10;
const SHOWN_SEQUENCES = 4;

/** @param {{ stalled_seconds: number | null }} linkOrConnection */
export function isStuck({ stalled_seconds }) {
  return (stalled_seconds ?? 0) >= STUCK_SECONDS;
}

/** @param {{ stalled_seconds: number | null }} linkOrConnection */
export function stalledTime(linkOrConnection) {
  const text = duration(linkOrConnection.stalled_seconds);
  return isStuck(linkOrConnection) ? badge(`Stuck for ${text}`, "bad") : h("span.faint", text);
}

/** @param {number} id @param {{ container: string, peer: string }} client */
export function clientLink(id, { container, peer }) {
  return h("a", { href: href(`connections/${id}`) }, container || peer);
}

/** The links of one entity, or else of one connection. @param {Link[]} links @param {EntityId} [entity] */
export function linkTable(links, entity) {
  const client = (/** @type {Link} */ it) => [
    clientLink(it.connection, it),
    h("small", it.user !== null && [h("bdi", it.user), " at "], it.peer),
  ];
  const address = (/** @type {Link} */ it) => [
    it.address === null ? NONE : h("a", { href: href("entities", { search: it.address }) }, it.address),
    h("small", it.name),
  ];
  const close = (/** @type {Link} */ it) =>
    button("Close", () => askToClose(it.connection, it), {
      look: "small",
      spoken: `Close the connection of ${it.container || it.peer}`,
    });
  return table("Links", links, ({ connection, name, role }) => [connection, name, role], [
    { label: entity ? "Client" : "Address", look: "wide", cell: entity ? client : address },
    { label: "Role", look: "minor.muted", cell: (it) => capital(it.role) },
    { label: "Credit", look: "number.minor", cell: (it) => figure(it.credit) },
    { label: "Held", look: "number.minor", cell: (it) => figure(it.held) },
    { label: "Stalled", look: "number", cell: stalledTime },
    { label: "Held messages", cell: (it) => heldMessages(it, entity ?? entityOf(it)) },
    entity !== undefined && { label: h("span.spoken", "Actions"), look: "number", cell: close },
  ]);
}

/** @param {number} id @param {{ container: string, peer: string }} client @param {() => void} [onClosed] */
export function askToClose(id, { container, peer }, onClosed) {
  ask({
    title: `Close the connection of ${container || peer}?`,
    content: [
      h("p", `It is from ${peer}. All its links end, and what they hold goes back. The client may connect again.`),
      field("Reason", h("input", { name: "reason", maxlength: 200 }), "Optional. The client is told it."),
    ],
    verb: "Close connection",
    isDestructive: true,
    async act({ form }) {
      await call("DELETE", `connections/${id}`, { query: { reason: valueIn(form, "reason") } });
      onClosed?.();
      return "Closed the connection.";
    },
  });
}

/** What a consumer takes from, by the form of its address. @param {Link} link @returns {Source} */
function entityOf({ address }) {
  const name = (address ?? "").replace(/\/\$DeadLetterQueue$/i, "");
  const kind = /\/Subscriptions\//i.test(name) ? "subscription" : name.includes("/groups/") ? "group" : "queue";
  return { kind, name, state: name === address ? undefined : "dead" };
}

/** @param {Link} link @param {Source} entity */
function heldMessages({ held, held_sequences }, entity) {
  const shown = held_sequences.slice(0, SHOWN_SEQUENCES);
  const chip = (/** @type {number} */ sequence) => {
    const href = entityHref(entity, `/messages/${sequence}`, { state: entity.state });
    return h("a.chip", { href, "data-key": sequence }, `#${sequence}`);
  };
  const all = {
    href: entityHref(entity, "/messages", { state: entity.state ?? "locked" }),
    title: plural(held, "message"),
  };
  const rest = shown.length > 0 && held > shown.length && h("a.chip", all, `+${count(held - shown.length)}`);
  return h("span.chips", shown.map(chip), rest);
}
