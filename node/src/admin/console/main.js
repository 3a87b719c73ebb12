// Starts the console, once each page has added itself.

import { part } from "./dom.js";
import { enter, poll, reload } from "./refresh.js";
import { here, href } from "./router.js";

let last = here();
let wantsSearch = false;

addEventListener("hashchange", () => {
  const [before, after] = [last, (last = here())];
  // A dialog would go on to act in another virtual host than the one that it was opened in.
  document.querySelector("dialog")?.close();
  if (before.path === after.path && before.query.vhost === after.query.vhost) {
    reload();
    return;
  }
  enter();
  scrollTo(0, 0);
  // Arrow keys change a closed <select> one step at a time, so it keeps the focus.
  if (!(document.activeElement instanceof HTMLSelectElement)) part("main").focus({ preventScroll: true });
});

document.addEventListener("visibilitychange", poll);

part("skip").onclick = (event) => {
  event.preventDefault();
  part("main").focus();
};

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping || document.querySelector("dialog")) return;
  event.preventDefault();
  if (focusSearch()) return;
  wantsSearch = true;
  location.hash = href("entities");
});

// The list of entities has its search field only once it has loaded.
new MutationObserver(() => {
  wantsSearch &&= here().path === "entities" && !focusSearch();
}).observe(part("main"), { childList: true });

function focusSearch() {
  const field = part("main").querySelector("input[type=search]");
  if (!(field instanceof HTMLInputElement)) return false;
  field.focus();
  field.select();
  return true;
}

enter();
