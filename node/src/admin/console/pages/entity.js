// One queue, topic, stream, subscription or group.

/** @import { Binding, Entity, EntityId, Link, Page, State, Totals } from "../model.js" */
import { ApiError, entityPath, get, orRefusal } from "../api.js";
import { bindingTable } from "../components/bindings.js";
import { button, pager } from "../components/controls.js";
import { charts, entityHeading, entityTable, isConsumed } from "../components/entity.js";
import { card, empty, facts, refusal, tiles } from "../components/layout.js";
import { linkTable } from "../components/links.js";
import { askToPublish } from "../components/publish.js";
import { askToRewind } from "../components/rewind.js";
import { askToPurge, askToRedrive } from "../components/sweep.js";
import { figure } from "../components/table.js";
import { h } from "../dom.js";
import { NONE, capital, count, duration, size, time } from "../format.js";
import { asText } from "../json.js";
import { addPage, entityAt, entityHref, href } from "../router.js";
import { backlog, getEntity, listEntities } from "../samples.js";

const LIST_SIZE = 25;

addPage({
  path: "entities/:collection/:name",
  open(params, { after }) {
    const id = entityAt(params);
    return {
      title: id.name,
      async load() {
        const entity = await getEntity(id);
        const [links, bindings, children] = await Promise.all([
          orRefusal(get(`${entityPath(id)}/links`, { limit: LIST_SIZE })),
          getBindings(id, after),
          entity.children > 0 &&
            listEntities({ parent: id.name, kind: childKind(id), sort: "messages", limit: LIST_SIZE }),
        ]);
        return () => [
          entityHeading(entity, actions(entity)),
          figures(entity),
          charts(entity),
          children && childrenCard(id, children),
          linksCard(id, links),
          bindings.items.length > 0 && card("Bindings", [bindingTable(bindings.items), pager(bindings.next)]),
          h("div.columns", totalsCard(entity), settingsCard(entity)),
        ];
      },
    };
  },
});

/** @param {EntityId} entity */
function childKind({ kind }) {
  return kind === "topic" ? "subscription" : "group";
}

/**
 * Those that lead to it, and for a topic those that lead from it. Only the second kind is paged, if it has both.
 * @param {EntityId} entity
 * @param {string | undefined} after
 * @returns {Promise<Page<Binding>>}
 */
async function getBindings({ kind, name }, after) {
  if (kind === "group") return { items: [], next: null };
  const isTopic = kind === "topic";
  /** @type {[Page<Binding>, Page<Binding> | false]} */
  const [inward, outward] = await Promise.all([
    get("bindings", { destination: name, limit: LIST_SIZE, after: isTopic ? null : after }),
    isTopic && get("bindings", { source: name, limit: LIST_SIZE, after }),
  ]);
  const items = inward.items.filter(
    (it) => it.destination_kind === kind && !(isTopic && (after || it.source === name)),
  );
  return outward ? { items: [...items, ...outward.items], next: outward.next } : { items, next: inward.next };
}

/** @param {Entity} entity */
function actions(entity) {
  const { kind, depth } = entity;
  const unheld = depth.messages - depth.locked;
  const redrive = () => askToRedrive(entity, { state: "dead", limit: depth.dead });
  return [
    kind !== "topic" && h("a.button", { href: entityHref(entity, "/messages") }, "Browse"),
    entity.parent === null && button("Publish", () => askToPublish(entity)),
    kind === "group" && button("Rewind", () => askToRewind(entity)),
    isConsumed(entity) && button("Redrive", redrive, { isOff: depth.dead === 0 }),
    kind !== "topic" &&
      kind !== "group" &&
      button("Purge", () => askToPurge(entity, { limit: unheld }), { look: "careful", isOff: unheld === 0 }),
  ];
}

/** @param {Entity} entity */
function figures(entity) {
  const { kind, depth, totals } = entity;
  const oldest = { label: "Oldest", value: duration(entity.oldest_seconds) };
  const offset = (/** @type {number | null} */ value) => (value === null ? NONE : count(value));
  const inState = (/** @type {State} */ state) => ({
    label: state === "dead" ? "Dead letters" : capital(state),
    value: count(depth[state]),
    href: entityHref(entity, "/messages", { state }),
  });
  if (kind === "topic") {
    return tiles([
      { label: "Routed", value: count(totals.routed) },
      { label: "Unroutable", value: count(totals.unroutable), tone: totals.unroutable > 0 ? "warn" : "" },
      { label: "Subscriptions", value: count(entity.children) },
    ]);
  }
  if (kind === "stream") {
    return tiles([
      { label: "Messages", value: count(depth.messages), href: entityHref(entity, "/messages") },
      { label: "Size", value: size(depth.bytes) },
      { label: "First offset", value: offset(entity.first_offset) },
      { label: "Next offset", value: offset(entity.next_offset) },
      { label: "Groups", value: count(entity.children) },
      oldest,
    ]);
  }
  return tiles([
    kind === "group" ? { ...inState("ready"), label: "Lag", value: count(backlog(entity)) } : inState("ready"),
    inState("locked"),
    inState("scheduled"),
    inState("deferred"),
    { ...inState("dead"), tone: depth.dead > 0 ? "bad" : "" },
    oldest,
  ]);
}

/** @param {EntityId} entity @param {Page<Entity>} children */
function childrenCard(entity, { items, next }) {
  const kind = childKind(entity);
  const all = next && h("a", { href: href("entities", { parent: entity.name, kind }) }, "Show all");
  return card(`${capital(kind)}s`, entityTable(`${capital(kind)}s`, items, { showsKind: false }), all);
}

/** @param {EntityId} entity @param {Page<Link> | ApiError} links */
function linksCard(entity, links) {
  const title = isConsumed(entity) ? "Consumers and producers" : "Clients";
  if (links instanceof ApiError) return card(title, refusal(links));
  const content = links.items.length > 0 ? linkTable(links.items, entity) : empty("No client is attached");
  return card(title, content, links.next && h("span.muted", `The first ${LIST_SIZE}, the longest stalled first`));
}

/** @param {Entity} entity */
function totalsCard({ kind, depth, totals, created_at }) {
  const rows = (/** @type {(keyof Totals)[]} */ ...names) =>
    names.map((name) => /** @type {[string, Node]} */ ([capital(name.replace("_", "-")), figure(totals[name])]));
  const shown =
    kind === "topic"
      ? rows("routed", "unroutable", "duplicates")
      : kind === "stream"
        ? rows("published", "expired", "dropped", "purged", "compacted", "duplicates")
        : rows(
            "published",
            "consumed",
            "dead_lettered",
            "expired",
            "dropped",
            "discarded",
            "purged",
            "redelivered",
            "duplicates",
          );
  const held = kind !== "topic" && `${count(depth.messages)} (${size(depth.bytes)})`;
  return card("Counts and exits", facts([...shown, ["Here now", held], ["Created", time(created_at)]]));
}

/** @param {Entity} entity */
function settingsCard({ settings }) {
  return card(
    "Settings",
    facts(
      Object.entries(settings).map(([key, it]) => [key, asText(it)]),
      ".code",
    ),
  );
}
