// The virtual host at a glance, and the node's health.

/** @import { Overview } from "../model.js" */
import { attention, survey } from "../components/attention.js";
import { charts, entityTable, isConsumed } from "../components/entity.js";
import { badge, card, empty, facts, heading, tiles } from "../components/layout.js";
import { h } from "../dom.js";
import { NONE, count, duration, plural, rate, size } from "../format.js";
import { KINDS, addPage, href } from "../router.js";
import { backlog, latestRate } from "../samples.js";

const DEEPEST = 5;

addPage({
  path: "",
  menu: { label: "Overview", icon: "overview" },
  open: () => ({
    title: "Overview",
    async load(overview) {
      const found = await survey(overview);
      const deepest = found.entities
        .filter(isConsumed)
        .sort((a, b) => backlog(b) - backlog(a))
        .slice(0, DEEPEST);
      const all = h("a", { href: href("entities", { sort: "messages" }) }, "All entities");
      const list =
        deepest.length > 0
          ? entityTable("Deepest queues", deepest, { showsKind: false })
          : empty("No queues yet", ["Make one by sending to it: ", h("code", "amqp10 send orders hello")], "queue");
      return () => [
        heading("Overview", { detail: census(overview) }),
        figures(overview),
        attention(overview, found),
        charts(),
        h("div.columns.uneven", card("Deepest queues", list, all), health(overview)),
      ];
    },
  }),
});

/** @param {Overview} overview */
function census(overview) {
  const present = KINDS.filter((kind) => overview[`${kind}s`] > 0);
  return present.map((kind) => plural(overview[`${kind}s`], kind).replace(" ", "\u00A0")).join(" · ");
}

/** @param {Overview} overview */
function figures({ depth, consumers }) {
  const perSecond = (/** @type {"in" | "out"} */ measure) => {
    const value = latestRate(measure);
    return { value: value === null ? NONE : rate(value), unit: "/s" };
  };
  return tiles([
    { label: "In", ...perSecond("in") },
    { label: "Out", ...perSecond("out") },
    { label: "Ready", value: count(depth.ready), href: href("entities", { sort: "messages" }) },
    { label: "Locked", value: count(depth.locked) },
    {
      label: "Dead letters",
      value: count(depth.dead),
      href: href("entities", { sort: "dead" }),
      tone: depth.dead > 0 ? "bad" : "",
    },
    { label: "Consumers", value: count(consumers), href: href("connections") },
  ]);
}

/** @param {Overview} overview */
function health({
  version,
  uptime_seconds,
  connections,
  memory_bytes,
  memory_limit_bytes,
  disk_free_bytes,
  disk_is_low,
}) {
  const memory = memory_bytes !== null && [
    `${size(memory_bytes)} of ${size(memory_limit_bytes)}`,
    h("progress", { value: memory_bytes, max: memory_limit_bytes, "aria-hidden": "true" }),
  ];
  const rows = facts([
    ["Memory", memory],
    ["Free disk", disk_free_bytes !== null && size(disk_free_bytes)],
    ["Connections", count(connections)],
    ["Up for", duration(uptime_seconds)],
    ["Version", version],
  ]);
  return card("Node", rows, disk_is_low ? badge("Disk is low", "bad") : badge("Healthy", "good"));
}
