// Makes the page match newly built elements by changing only what differs, so that a refresh leaves
// focus, typed text, selected text and scrolling alone.
//
// An element with a `data-key` is only ever matched with one that has the same key. The new element is
// thrown away, so a handler must take its element from the event.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** @param {Element} parent @param {Child} children */
export function patch(parent, children) {
  patchChildren(parent, h("div", children));
}

/** @param {Node} parent @param {Node} model */
function patchChildren(parent, model) {
  const unused = byIdentity(parent);
  const wanted = [...byIdentity(model)].map(([identity, fresh]) => {
    const old = unused.get(identity);
    unused.delete(identity);
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const node of unused.values()) node.remove();
  arrange(parent, wanted);
}

/** Names each child by its tag, its key or else its first class, and its rank among its like. @param {Node} parent */
function byIdentity(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const node of parent.childNodes) {
    const key = node instanceof Element ? (node.getAttribute("data-key") ?? node.classList[0]) : "";
    const likeness = `${node.nodeName} ${key}`;
    const rank = counts.get(likeness) ?? 0;
    counts.set(likeness, rank + 1);
    children.set(`${rank} ${likeness}`, node);
  }
  return children;
}

/** @param {ChildNode} old @param {ChildNode} fresh */
function patchNode(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) patchInput(old, fresh);
    if (old instanceof HTMLOptionElement && !old.defaultSelected && fresh.hasAttribute("selected")) old.selected = true;
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
    patchChildren(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/** What was typed gives way only to a new value from elsewhere, as after the Back button. */
function patchInput(/** @type {HTMLInputElement} */ old, /** @type {HTMLInputElement} */ fresh) {
  if (old.defaultValue !== fresh.defaultValue && old !== document.activeElement) old.value = fresh.value;
  old.checked = fresh.checked;
}

/** Moving a node takes focus and selection from it, so the others move around the one that has them. */
function arrange(/** @type {Node} */ parent, /** @type {ChildNode[]} */ wanted) {
  if (wanted.every((node, index) => parent.childNodes[index] === node)) return;
  const holder = (/** @type {Node | null | undefined} */ inner) => wanted.find((node) => node.contains(inner ?? null));
  const fixed = holder(document.activeElement) ?? holder(getSelection()?.anchorNode);
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place || node === fixed) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}
