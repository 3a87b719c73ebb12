// The blocks that pages are made of.

/** @import { ApiError } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { IconName } from "./icons.js" */
import { h } from "../dom.js";
import { capital } from "../format.js";
import { icon } from "./icons.js";

/** @typedef {"" | "good" | "warn" | "bad" | "accent"} Tone */

/**
 * @param {Child} title
 * @param {{ trail?: [label: string, href: string][], detail?: Child, actions?: Child }} [extras]
 */
export function heading(title, { trail, detail, actions } = {}) {
  const crumbs = trail?.map(([label, href]) => h("a", { href }, label));
  return h(
    "div.heading",
    crumbs && h("nav.trail", { "aria-label": "Breadcrumbs" }, crumbs),
    h("div.title", h("h1", title), detail && h("p.detail", detail)),
    actions && h("div.actions", actions),
  );
}

/** @param {string} title @param {Child} content @param {Child} [aside] */
export function card(title, content, aside) {
  const head = h("div.card-head", h("h2", title), aside);
  return h("section.card", { "data-key": title, "aria-label": title }, head, content);
}

/**
 * Figures in a row.
 * @param {({ label: string, value: string, unit?: string, href?: string, tone?: Tone } | false)[]} figures
 */
export function tiles(figures) {
  const tile = (/** @type {Exclude<figures[0], false>} */ { label, value, unit, href, tone = "" }) =>
    h(
      `${href ? "a" : "div"}.tile.${tone}`,
      { href },
      h("span.label", label),
      h("span.value", value, unit && h("small", ` ${unit}`)),
    );
  return h(
    "div.tiles",
    figures.map((figure) => figure && tile(figure)),
  );
}

/** Names and their values. A row with no value is left out. @param {[name: string, value: Child][]} rows */
export function facts(rows, classes = "") {
  const given = rows.filter(([, value]) => value || value === "");
  return h(
    `dl.facts${classes}`,
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** @param {string} text @param {Tone} [tone] */
export function badge(text, tone = "") {
  return h(`span.badge.${tone}`, text);
}

/** @param {string} title @param {Child} [explanation] @param {IconName} [picture] @param {Child} [action] */
export function empty(title, explanation, picture, action) {
  return h("div.empty", picture && icon(picture), h("p.lead", title), explanation && h("p", explanation), action);
}

/** In the place of what the API would not give. @param {ApiError} error @param {Child} [action] */
export function refusal({ status, message }, action) {
  const title =
    status === 403 ? "You have no right to see this" : status === 404 ? "Not found" : "This cannot be shown";
  return empty(title, capital(message), status === 403 ? "lock" : "alert", action);
}
