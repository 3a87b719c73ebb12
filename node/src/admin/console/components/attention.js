// What the person on call should look at first: members, peers, stuck consumers, growing queues, then the rest.

/** @import { Child } from "../dom.js" */
/** @import { ClusterStatus, Entity, Health, Link, Member, Overview, Page, Peer } from "../model.js" */
/** @import { IconName } from "./icons.js" */
import { ApiError, entityPath, get, orRefusal } from "../api.js";
import { h } from "../dom.js";
import { duration, plural, rate, size, time } from "../format.js";
import { entityHref, href } from "../router.js";
import { backlog, latestRate, listEntities } from "../samples.js";
import { entityLink, isConsumed } from "./entity.js";
import { icon } from "./icons.js";
import { badge, card, empty } from "./layout.js";
import { clientLink, isStuck } from "./links.js";

/** @typedef {{ rank: number, tone: "bad" | "warn" | "muted", icon: IconName, words: Child }} Finding */
/** @typedef {{ entities: Entity[], stuck: Map<Entity, Link[]>, peers: Peer[], members: Member[] }} Survey */

/** Of the deepest, the oldest and those with most dead letters, this many each are looked at. */
const CANDIDATES = 50;
/** Finding an entity's links wakes every connection, so it is done for few. */
const MAX_LINK_REQUESTS = 5;
const MAX_STUCK_LINKS = 3;
const MAX_SHOWN = 6;
const MAX_PEERS = 1000;
const GROWTH_SECONDS = 15;
/** A burst that is consumed sooner than this is no backlog. */
const WAIT_SECONDS = 5;

/** @param {Overview} overview @returns {Promise<Survey>} */
export async function survey(overview) {
  const pages = await Promise.all(
    ["messages", "oldest", "dead"].map((sort) => listEntities({ sort, limit: CANDIDATES })),
  );
  const entities = [
    ...new Map(pages.flatMap(({ items }) => items).map((it) => [`${it.kind} ${it.name}`, it])).values(),
  ];
  const suspects = entities
    .filter((it) => it.depth.locked > 0 && (it.oldest_seconds ?? 0) >= WAIT_SECONDS)
    .sort((a, b) => (latestRate("out", a) ?? 0) - (latestRate("out", b) ?? 0) || backlog(b) - backlog(a))
    .slice(0, MAX_LINK_REQUESTS);
  const stuck = await Promise.all(suspects.map(stuckLinks));
  const peers = overview.peers > 0 ? (await get("peers", { limit: MAX_PEERS })).items : [];
  /** @type {ClusterStatus | ApiError | null} */
  const cluster = overview.in_cluster ? await orRefusal(get("cluster")) : null;
  const members = cluster === null || cluster instanceof ApiError ? [] : cluster.members;
  return { entities, peers, members, stuck: new Map(suspects.map((entity, index) => [entity, stuck[index]])) };
}

/** @param {Overview} overview @param {Survey} survey */
export function attention(overview, { entities, stuck, peers, members }) {
  const troubled = entities
    .filter(isConsumed)
    .map((entity) => ({ entity, findings: examine(entity, stuck.get(entity) ?? []) }))
    .filter(({ findings }) => findings.length > 0)
    .sort((a, b) => a.findings[0].rank - b.findings[0].rank || backlog(b.entity) - backlog(a.entity));
  const items = troubled
    .slice(0, MAX_SHOWN)
    .map(({ entity, findings }) => item(`${entity.kind} ${entity.name}`, entityLink(entity), findings));
  const troubledPeers = peers
    .map((peer) => ({ peer, findings: examinePeer(peer) }))
    .filter(({ findings }) => findings.length > 0)
    .sort((a, b) => a.findings[0].rank - b.findings[0].rank || b.peer.lag - a.peer.lag);
  const peerItem = (/** @type {troubledPeers[0]} */ { peer, findings }) =>
    item(`peer ${peer.name}`, h("a", { href: href("peers") }, `Peer ${peer.name}`), findings);
  items.unshift(...troubledPeers.slice(0, MAX_SHOWN).map(peerItem));
  items.unshift(...members.flatMap(memberItems));
  if (overview.disk_is_low) {
    const words = `Only ${size(overview.disk_free_bytes ?? 0)} of disk is free, so producers get no credit`;
    items.unshift(item("node", "This node", [{ rank: 0, tone: "bad", icon: "alert", words }]));
  }
  const more = Math.max(troubled.length, troubledPeers.length) > MAX_SHOWN && badge(`The worst ${MAX_SHOWN} are shown`);
  const calm = empty(
    "All is well",
    "No queue is growing, no consumer is stuck, and there are no dead letters.",
    "check",
  );
  return card("Needs attention", items.length > 0 ? h("ul.attention", items) : h("div.calm", calm), more);
}

/** @param {Entity} entity */
async function stuckLinks(entity) {
  const links = async () => get(`${entityPath(entity)}/links`, { limit: MAX_STUCK_LINKS });
  /** @type {Page<Link> | ApiError} */
  const page = await orRefusal(links());
  return page instanceof ApiError ? [] : page.items.filter(isStuck);
}

/** The gravest comes first. @param {Entity} entity @param {Link[]} stuck */
function examine(entity, stuck) {
  /** @type {Finding[]} */
  const findings = stuck.map((link) => {
    const [held, stalled] = [plural(link.held, "message"), duration(link.stalled_seconds)];
    const holding = `it holds ${held} and has settled none for ${stalled}`;
    const words = ["Consumer ", clientLink(link.connection, link), " is stuck: ", holding];
    return { rank: 0, tone: "bad", icon: "alert", words };
  });
  const { depth, consumers, oldest_seconds } = entity;
  const isWaiting = depth.ready > 0 && (oldest_seconds ?? 0) >= WAIT_SECONDS;
  const growth = latestRate("depth", entity, GROWTH_SECONDS) ?? 0;
  if (isWaiting && growth > 0) {
    const words = [
      h("strong", `Growing by ${rate(Math.max(growth, 0.1))}/s`),
      `, to ${plural(backlog(entity), "message")}`,
    ];
    findings.push({ rank: 1, tone: "warn", icon: "growing", words });
  }
  if (depth.dead > 0) {
    const words = h(
      "a",
      { href: entityHref(entity, "/messages", { state: "dead" }) },
      plural(depth.dead, "dead letter"),
    );
    findings.push({ rank: 2, tone: "warn", icon: "dead", words });
  }
  if (isWaiting && consumers === 0) {
    const words = `No consumer, and the oldest message has waited ${duration(oldest_seconds)}`;
    findings.push({ rank: 3, tone: "muted", icon: "waiting", words });
  }
  return findings;
}

/** None for one that is well. @param {Member} member */
function memberItems({ name, role, reachable, error }) {
  const subject = h("a", { href: href("cluster") }, `Member ${name}`);
  const found = (/** @type {Finding} */ finding) => [item(`member ${name}`, subject, [finding])];
  const cause = error ? `: ${error}` : "";
  if (!reachable) return found({ rank: 0, tone: "bad", icon: "alert", words: `Out of reach${cause}` });
  if (role === "leader" || role === "follower") return [];
  const words = role === "joining" ? "Catching up, with no vote until it has" : "Removed from the cluster";
  return found({ rank: 1, tone: "warn", icon: "waiting", words });
}

/** A peer that is down stands for its pushes and pulls. @param {Peer} peer */
function examinePeer(peer) {
  /** @type {Finding[]} */
  const findings = [];
  const since = (/** @type {Health} */ it) => `since ${time(it.since)}${it.last_error ? `: ${it.last_error}` : ""}`;
  const stopped = peer.moves.find((it) => it.state !== "up");
  if (peer.state !== "up") {
    findings.push({ rank: 0, tone: "bad", icon: "alert", words: `Down ${since(peer)}` });
  } else if (stopped) {
    const words = `The ${stopped.direction} from ${stopped.from} to ${stopped.to} is down ${since(stopped)}`;
    findings.push({ rank: 1, tone: "bad", icon: "alert", words });
  }
  if (peer.moves.some((it) => it.lagging || (it.state !== "up" && it.lag))) {
    const waited = peer.oldest_seconds === null ? "" : `, the oldest for ${duration(peer.oldest_seconds)}`;
    const words = `${plural(peer.lag, "message")} waiting to be pushed${waited}`;
    findings.push({ rank: 2, tone: "warn", icon: "waiting", words });
  }
  return findings;
}

/** @param {string} key @param {Child} subject @param {Finding[]} findings */
function item(key, subject, findings) {
  const line = (/** @type {Finding} */ it) =>
    h("li", { "data-key": it.icon }, h(`span.${it.tone}`, icon(it.icon)), h("span", it.words));
  return h(`li.is-${findings[0].tone}`, { "data-key": key }, h("div.subject", subject), h("ul", findings.map(line)));
}
