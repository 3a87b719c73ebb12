// Builds elements. A string only ever becomes text, with the characters that hide or reorder text spelled out.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** Controls, bidi and zero-width marks, and half pairs. Not the selector that makes an emoji of a symbol. */
const HIDDEN = /(?!\uFE0F)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
/** In one string. Each further one is shown as U+FFFD, or a body of zeros would freeze the tab. */
const MAX_MARKS = { inBody: 2000, elsewhere: 40 };
const SPOKEN_ATTRIBUTES = ["title", "aria-label"];

/**
 * An HTML element, as in `h("a.quiet", { href }, "text")`. A function among the attributes handles an event.
 * @param {string} tagAndClasses
 * @param {(Attributes | Child)[]} parts
 */
export function h(tagAndClasses, ...parts) {
  const [tag, ...classes] = tagAndClasses.split(".");
  return fill(document.createElement(tag), classes, parts);
}

/**
 * The same for SVG.
 * @param {string} tagAndClasses
 * @param {(Attributes | Child)[]} parts
 */
export function svg(tagAndClasses, ...parts) {
  const [tag, ...classes] = tagAndClasses.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/** One of the elements of index.html. @param {string} id */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** For places that take no elements. @param {string} text */
export function spellOut(text) {
  return text.replace(HIDDEN, (hidden) => `‹${codePoint(hidden)}›`);
}

/** Whether a `pre` would mark every hidden character of it. @param {string} text */
export function hasFewHidden(text) {
  return (text.match(HIDDEN) ?? []).filter((hidden) => !isLayout(hidden)).length <= MAX_MARKS.inBody;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {string[]} classes
 * @param {(Attributes | Child)[]} parts
 */
function fill(element, classes, parts) {
  for (const item of parts) {
    if (typeof item === "string") appendText(element, item);
    else if (item instanceof Node) element.append(item);
    else if (Array.isArray(item)) fill(element, [], item);
    else if (item) setAttributes(element, item);
  }
  for (const name of classes) if (name) element.classList.add(name);
  return element;
}

/** @param {Element} element @param {Attributes} attributes */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    const text = value === true ? "" : String(value);
    if (typeof value === "function") Reflect.set(element, name, value);
    else element.setAttribute(name, SPOKEN_ATTRIBUTES.includes(name) ? spellOut(text) : text);
  }
}

/** @param {Element} element @param {string} text */
function appendText(element, text) {
  if (element instanceof SVGElement || element instanceof HTMLOptionElement) return element.append(spellOut(text));
  const isBody = element instanceof HTMLPreElement;
  const isKept = (/** @type {string} */ hidden) => isBody && isLayout(hidden);
  let [done, marksLeft] = [0, isBody ? MAX_MARKS.inBody : MAX_MARKS.elsewhere];
  for (const { 0: hidden, index } of text.matchAll(HIDDEN)) {
    if (isKept(hidden)) continue;
    if (marksLeft-- === 0) break;
    element.append(text.slice(done, index), h("span.hidden-character", codePoint(hidden)));
    done = index + hidden.length;
  }
  element.append(text.slice(done).replace(HIDDEN, (hidden) => (isKept(hidden) ? hidden : "\uFFFD")));
}

/** @param {string} character */
function isLayout(character) {
  return character === "\n" || character === "\t";
}

/** @param {string} character */
function codePoint(character) {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}
