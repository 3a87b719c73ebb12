// A topic and what it feeds, as a tree from left to right. An entity that two topics feed is drawn under each,
// so no lines cross.

/** @import { Child } from "../dom.js" */
/** @import { Binding, EntityId, Page } from "../model.js" */
import { svg } from "../dom.js";
import { capital, shorten } from "../format.js";
import { entityHref } from "../router.js";
import { condition, destinationOf } from "./bindings.js";
import { icon } from "./icons.js";

const BOX = { width: 196, height: 44 };
const ROW = 56;
/** From one column to the next, with room for a binding's condition between. */
const COLUMN = 424;
const COLUMNS = 3;
const BEND = 44;
/** In characters. The whole text is in a tooltip. */
const [NAME_LENGTH, CONDITION_LENGTH] = [18, 24];

/**
 * @param {string} root
 * @param {Map<string, Page<Binding>>} undrawn The bindings of topics. Those that are drawn are taken out,
 *   so each topic is opened once, even in a cycle.
 */
export function diagram(root, undrawn) {
  /** @type {Child[]} */
  const shapes = [];
  let [rows, width] = [0, 0];

  /** Gives the height at which it is drawn. @param {EntityId} entity @param {number} column @returns {number} */
  function place(entity, column) {
    const x = column * COLUMN;
    const bindings = entity.kind === "topic" && column < COLUMNS - 1 ? undrawn.get(entity.name) : undefined;
    const y = rows * ROW + ROW / 2;
    if (bindings) undrawn.delete(entity.name);
    shapes.push(box(entity, x, y));
    width = Math.max(width, x + BOX.width);
    for (const binding of bindings?.items ?? []) {
      const at = shapes.length;
      shapes.splice(at, 0, edge(x, y, place(destinationOf(binding), column + 1), condition(binding)));
    }
    if (!bindings?.items.length) rows++;
    if (bindings?.next) shapes.push(more(entity, x, y, rows++ * ROW + ROW / 2));
    return y;
  }

  place({ kind: "topic", name: root }, 0);
  const frame = { width: width + 4, height: rows * ROW, viewBox: `-2 0 ${width + 4} ${rows * ROW}` };
  return svg("svg.diagram", frame, { role: "group", "aria-label": `Bindings of ${root}` }, shapes);
}

/** @param {EntityId} entity @param {number} x @param {number} y */
function box(entity, x, y) {
  const { kind, name } = entity;
  const ownName = kind === "subscription" ? name.replace(/^.*?\/Subscriptions\//is, "") : name;
  return svg(
    `a.box.${kind}`,
    { href: entityHref(entity), "aria-label": `${kind} ${name}`, transform: `translate(${x} ${y - BOX.height / 2})` },
    svg("title", name),
    svg("rect", BOX, { rx: 9 }),
    svg("svg", { x: 12, y: 13, width: 18, height: 18 }, icon(kind)),
    svg("text.name", { x: 40, y: 19 }, shorten(ownName, NAME_LENGTH)),
    svg("text.kind", { x: 40, y: 34 }, capital(kind)),
  );
}

/** @param {number} x @param {number} from @param {number} to @param {string} label */
function edge(x, from, to, label) {
  const [start, end] = [x + BOX.width, x + COLUMN];
  const trunk = start + BEND / 2;
  const bend = to === from ? "" : `H${trunk - 10}q10 0 10 10V${to - 10}q0 10 10 10`;
  return svg(
    "g.edge",
    svg("path", { d: `M${start} ${from}${bend}H${end - 2}m-6 -4l6 4l-6 4` }),
    label && svg("text", { x: start + BEND, y: to - 7 }, svg("title", label), shorten(label, CONDITION_LENGTH)),
  );
}

/** @param {EntityId} topic @param {number} x @param {number} from @param {number} y */
function more(topic, x, from, y) {
  const label = svg("text", { x: x + COLUMN + 8, y: y + 4 }, "More bindings…");
  return [edge(x, from, y, ""), svg("a.more", { href: entityHref(topic) }, label)];
}
