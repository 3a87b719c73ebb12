// How entities are shown on any page: as a link, as a table, as charts, and as the head of their own pages.

/** @import { Child } from "../dom.js" */
/** @import { Entity, EntityId } from "../model.js" */
/** @import { Measure } from "../samples.js" */
import { h } from "../dom.js";
import { NONE, capital, count, duration, rate } from "../format.js";
import { entityHref, href } from "../router.js";
import { backlog, depths, latestRate, rates } from "../samples.js";
import { chart, sparkline } from "./chart.js";
import { icon } from "./icons.js";
import { heading } from "./layout.js";
import { figure, table } from "./table.js";

/** @param {EntityId} entity */
export function entityLink(entity) {
  const label = entity.name.split(/(?<=\/)/).map((segment, index) => [index > 0 && h("wbr"), segment]);
  const mark = h(`span.mark.${entity.kind}`, { title: capital(entity.kind) }, icon(entity.kind));
  return h("span.entity", mark, h("a", { href: entityHref(entity) }, label));
}

/** Whether it hands messages to consumers, and keeps those that fail. @param {EntityId} entity */
export function isConsumed({ kind }) {
  return kind !== "topic" && kind !== "stream";
}

/** @param {Entity} entity @param {Child} actions */
export function entityHeading(entity, actions) {
  const { kind, name, parent, durable } = entity;
  /** @type {[string, string][]} */
  const trail = [["Entities", href("entities")]];
  if (parent !== null) trail.push([parent, entityHref({ kind: kind === "group" ? "stream" : "topic", name: parent })]);
  const detail = `${durable ? "Durable" : "Temporary"} ${kind === "group" ? "consumer group" : kind}`;
  return heading([h(`span.mark.${kind}`, icon(kind)), h("bdi", name)], { trail, detail, actions });
}

/** @param {string} label @param {Entity[]} entities */
export function entityTable(label, entities, { isSortable = false, showsKind = true } = {}) {
  const sort = (/** @type {string} */ order) => (isSortable ? order : undefined);
  const none = () => h("span.faint", NONE);
  const perSecond = (/** @type {Measure} */ measure, /** @type {Entity} */ entity) => {
    const value = latestRate(measure, entity);
    return value === null ? none() : figure(value, "", rate);
  };
  const dead = (/** @type {Entity} */ it) =>
    it.depth.dead === 0
      ? figure(0)
      : h(
          "a.bad",
          { href: entityHref(it, "/messages", { state: "dead" }), title: "Dead letters" },
          count(it.depth.dead),
        );
  return table(label, entities, ({ kind, name }) => [kind, name], [
    { label: "Name", look: "wide", sort: sort(""), cell: (it) => entityLink(it) },
    showsKind && { label: "Kind", look: "minor.muted", cell: (it) => capital(it.kind) },
    { label: "Trend", look: "minor", cell: (it) => sparkline(depths(it)) },
    {
      label: "Messages",
      look: "number",
      sort: sort("messages"),
      cell: (it) => (it.kind === "topic" ? none() : figure(backlog(it))),
    },
    { label: "In/s", look: "number.minor", cell: (it) => perSecond("in", it) },
    { label: "Out/s", look: "number.minor", cell: (it) => (it.kind === "stream" ? none() : perSecond("out", it)) },
    { label: "Consumers", look: "number.minor", cell: (it) => (isConsumed(it) ? figure(it.consumers) : none()) },
    {
      label: "Oldest",
      look: "number.minor",
      sort: sort("oldest"),
      cell: (it) => (it.oldest_seconds === null ? none() : duration(it.oldest_seconds)),
    },
    { label: "Dead", look: "number", sort: sort("dead"), cell: (it) => (isConsumed(it) ? dead(it) : none()) },
  ]);
}

/** @param {EntityId} [entity] None is the virtual host. */
export function charts(entity) {
  const line = (/** @type {string} */ label, /** @type {Measure} */ color) => ({
    label,
    color,
    points: color === "depth" ? depths(entity) : rates(color, entity),
  });
  const flow = (/** @type {ReturnType<line>[]} */ ...lines) => chart("Rates", "messages per second", rate, lines);
  const depth = (/** @type {string} */ title) => chart(title, "messages", count, [line("Messages", "depth")]);
  if (entity?.kind === "topic") return flow(line("Routed", "out"), line("Unroutable", "dead"));
  if (entity?.kind === "stream") return h("div.columns", flow(line("In", "in")), depth("Retained"));
  const lines = [line("In", "in"), line("Out", "out"), line("Dead", "dead")];
  return h("div.columns", flow(...lines), depth(entity?.kind === "group" ? "Lag" : "Depth"));
}
