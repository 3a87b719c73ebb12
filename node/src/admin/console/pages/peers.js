// Peers with their pushes and pulls, and direct addresses.

/** @import { Direct, Health, Move, Page, Peer } from "../model.js" */
import { get } from "../api.js";
import { pager } from "../components/controls.js";
import { badge, card, empty, facts, heading } from "../components/layout.js";
import { figure, table } from "../components/table.js";
import { h } from "../dom.js";
import { NONE, capital, count, duration, plural, time } from "../format.js";
import { addPage, href } from "../router.js";

const PAGE_SIZE = 20;
const MAX_DIRECTS = 1000;
const TONES = /** @type {const} */ ({ up: "good", connecting: "warn", down: "bad" });

addPage({
  path: "peers",
  menu: { label: "Peers", icon: "peers" },
  open: (_, { after }) => ({
    title: "Peers",
    async load(overview) {
      /** @type {[Page<Peer>, Page<Direct>]} */
      const [peers, directs] = await Promise.all([
        overview.peers > 0 ? get("peers", { after, limit: PAGE_SIZE }) : { items: [], next: null },
        get("direct", { limit: MAX_DIRECTS }),
      ]);
      const why = "They are set in the config file, belong to the virtual host /, and show to users who may monitor.";
      const rest = directs.next !== null && badge(`The first ${count(MAX_DIRECTS)} are shown`);
      return () => [
        heading("Peers", { detail: overview.peers > 0 && plural(overview.peers, "peer") }),
        peers.items.length > 0 ? peers.items.map(peerCard) : h("section.card", empty("No peers", why, "peers")),
        pager(peers.next),
        directs.items.length > 0 && card("Direct addresses", directTable(directs.items), rest),
      ];
    },
  }),
});

/** @param {Health} health */
function stateBadge({ state }) {
  return badge(capital(state), TONES[state]);
}

/** One that is over is faint. @param {Health} health */
function lastError({ state, last_error, last_error_at }) {
  if (last_error === null || last_error_at === null) return null;
  return [h(`span.${state === "up" ? "muted" : "bad"}`, last_error), " ", h("small.muted", time(last_error_at))];
}

/** @param {Peer} peer */
function peerCard(peer) {
  const { address, connection, dials, routes, moves } = peer;
  const live = connection !== null && h("a", { href: href(`connections/${connection}`) }, address);
  const waited = peer.oldest_seconds === null ? "" : `, the oldest for ${duration(peer.oldest_seconds)}`;
  const details = facts([
    [peer.state === "up" ? "Up since" : "Down since", time(peer.since)],
    ["Address", live || dials.join(", ") || "It dials this node"],
    ["Product", peer.product],
    ["Routes", routes.length > 0 && `${routes.join(", ")} · ${plural(peer.routed_links, "link")}`],
    ["Lag", moves.some((it) => it.lag !== null) && `${plural(peer.lag, "message")}${waited}`],
    ["Last error", lastError(peer)],
  ]);
  return card(`Peer ${peer.name}`, [details, moves.length > 0 && moveTable(moves)], stateBadge(peer));
}

/** @param {Move[]} moves */
function moveTable(moves) {
  const way = (/** @type {Move} */ it) => [
    h("div", `${capital(it.direction)} `, h("bdi", it.from), " → ", h("bdi", it.to)),
    lastError(it),
  ];
  const guarantee = (/** @type {Move} */ it) => capital(it.guarantee?.replaceAll("-", " ") ?? NONE);
  return table("Pushes and pulls", moves, (it) => [it.direction, it.from, it.to], [
    { label: "Push or pull", look: "wide", cell: way },
    { label: "State", cell: stateBadge },
    { label: "Guarantee", look: "minor.muted", cell: guarantee },
    { label: "Moved", look: "number.minor", cell: (it) => figure(it.moved) },
    { label: "Refused", look: "number.minor", cell: (it) => figure(it.refused, "bad") },
    { label: "Lag", look: "number", cell: (it) => (it.lag === null ? NONE : figure(it.lag, it.lagging ? "warn" : "")) },
    { label: "Oldest", look: "number.minor.muted", cell: (it) => duration(it.oldest_seconds) },
  ]);
}

/** @param {Direct[]} directs */
function directTable(directs) {
  return table("Direct addresses", directs, ({ name }) => name, [
    { label: "Address", look: "wide", cell: (it) => h("bdi", it.name) },
    { label: "Senders", look: "number", cell: (it) => figure(it.senders) },
    { label: "Receivers", look: "number", cell: (it) => figure(it.receivers) },
    { label: "Credit", look: "number.minor", cell: (it) => figure(it.credit) },
    { label: "Passed", look: "number.minor", cell: (it) => figure(it.passed) },
    { label: "Returned", look: "number.minor", cell: (it) => figure(it.returned) },
    { label: "Dropped", look: "number.minor", cell: (it) => figure(it.dropped, "bad") },
  ]);
}
