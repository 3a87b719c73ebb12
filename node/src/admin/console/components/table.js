// A table whose rows keep their elements, and so their focus, when they change places.

/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { count } from "../format.js";
import { here, hrefWith } from "../router.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {Child} label
 * @property {(row: Row) => Child} cell
 * @property {string} [look] Classes: `number` aligns right, `wide` takes spare room, `minor` goes on a phone.
 * @property {string} [sort] The value of `sort` in the address that orders by it. All but "" are descending.
 */

/**
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {(row: Row) => unknown} keyOf
 * @param {(Column<Row> | false)[]} wanted
 */
export function table(label, rows, keyOf, wanted) {
  const columns = wanted.filter((column) => column !== false);
  const line = (/** @type {Row} */ row) =>
    h(
      "tr",
      { "data-key": JSON.stringify(keyOf(row)) },
      columns.map(({ cell, look = "" }) => h(`td.${look}`, cell(row))),
    );
  const head = h("thead", h("tr", columns.map(header)));
  return h("div.scroller", h("table", { "aria-label": label }, head, h("tbody", rows.map(line))));
}

/** A zero is faint, so that the eye finds the rest. @param {number} value */
export function figure(value, tone = "", format = count) {
  return h(`span.${value === 0 ? "faint" : tone}`, format(value));
}

/** @param {Omit<Column<never>, "cell">} column */
function header({ label, look = "", sort }) {
  const isSorted = sort === (here().query.sort ?? "");
  const attributes = { scope: "col", "aria-sort": isSorted && (sort ? "descending" : "ascending") };
  return h(`th.${look}`, attributes, sort === undefined ? label : h("a", { href: hrefWith({ sort }) }, label));
}
