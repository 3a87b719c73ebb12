// Buttons, fields, tabs and paging.

/** @import { Child } from "../dom.js" */
import { h, part } from "../dom.js";
import { patch } from "../patch.js";
import { here, hrefWith } from "../router.js";
import { icon } from "./icons.js";

const TYPING_PAUSE_MS = 200;
const TOAST_MS = 8000;
const MAX_REMEMBERED_PAGES = 1000;

/** The API pages forward only. This leads from each page that was offered to the one before it. */
const earlierPages = /** @type {Map<string, string>} */ (new Map());
let [typingTimer, toastTimer] = [0, 0];

/**
 * One that is off can still have the focus, so a dialog can give that back to it.
 * @param {string} label
 * @param {() => unknown} act
 * @param {{ look?: string, isOff?: boolean, spoken?: string }} [options]
 */
export function button(label, act, { look = "", isOff = false, spoken } = {}) {
  const attributes = { type: "button", "aria-disabled": isOff && "true", "aria-label": spoken };
  return h(`button.button.${look}`, attributes, { onclick: () => isOff || act() }, label);
}

/** @param {string} label @param {HTMLElement} input @param {string} [hint] */
export function field(label, input, hint) {
  return h("div.field", h("label", h("span", label), input), hint && h("small", hint));
}

/** The text of one of a form's fields. @param {HTMLFormElement} form @param {string} name */
export function valueIn(form, name) {
  return String(new FormData(form).get(name) ?? "");
}

/**
 * Keeps its text in the address, under `name`: as it is typed, or else on Enter.
 * @param {string} name
 * @param {string} label
 * @param {{ placeholder?: string, waitsForEnter?: boolean }} [options]
 */
export function search(name, label, { placeholder = label, waitsForEnter = false } = {}) {
  const { path, query } = here();
  const apply = (/** @type {string} */ text) => here().path === path && location.replace(hrefWith({ [name]: text }));
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target: { value } }) => {
    clearTimeout(typingTimer);
    if (!waitsForEnter || value === "") typingTimer = setTimeout(apply, TYPING_PAUSE_MS, value);
  };
  const onsubmit = (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    clearTimeout(typingTimer);
    apply(valueIn(event.target, name));
  };
  const input = { type: "search", name, placeholder, value: query[name], spellcheck: "false", autocomplete: "off" };
  return h(
    "form.search",
    { role: "search", onsubmit },
    icon("search"),
    h("input", input, { "aria-label": label, "aria-keyshortcuts": "/", oninput }),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}

/** @param {string} label @param {{ label: string, href: string, isCurrent: boolean, count?: string }[]} choices */
export function tabs(label, choices) {
  const tab = (/** @type {choices[0]} */ { label, href, isCurrent, count }) =>
    h("a", { href, "aria-current": isCurrent && "true" }, label, count && [" ", h("span.count", count)]);
  return h("nav.tabs", { "aria-label": label }, choices.map(tab));
}

/** @param {string | null} next The API's mark for the next page. @returns {Child} */
export function pager(next) {
  const { after } = here().query;
  const current = hrefWith({ after });
  if (earlierPages.size >= MAX_REMEMBERED_PAGES) earlierPages.clear();
  if (next) earlierPages.set(hrefWith({ after: next }), current);
  const earlier = earlierPages.get(current);
  const step = (/** @type {string} */ label, /** @type {string} */ href, /** @type {boolean} */ isOff) =>
    button(label, () => turnTo(href), { look: "small", isOff });
  if (!after && !next) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    step(after && !earlier ? "First" : "Previous", earlier ?? hrefWith({}), !after),
    step("Next", hrefWith({ after: next }), !next),
  );
}

/** @param {string} href */
function turnTo(href) {
  location.assign(href);
  document.querySelector(".card:has(.pager)")?.scrollIntoView();
}

/** Tells what an action has done. @param {string} text */
export function toast(text) {
  patch(part("toast"), h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => part("toast").replaceChildren(), TOAST_MS);
}
