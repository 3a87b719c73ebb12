// A modal dialog that asks before an action, and stays until that is done or has failed.

/** @import { Child } from "../dom.js" */
import { h, part } from "../dom.js";
import { capital } from "../format.js";
import { patch } from "../patch.js";
import { button, toast } from "./controls.js";

/**
 * @typedef {object} Work
 * @property {HTMLFormElement} form
 * @property {AbortSignal} signal It is aborted when the user cancels. Work that has steps stops after this one.
 * @property {(progress: Child) => void} show
 */

/**
 * @param {object} question
 * @param {string} question.title
 * @param {Child} question.content
 * @param {string} question.verb The label of the button that says yes.
 * @param {boolean} [question.isDestructive]
 * @param {(work: Work) => Promise<string>} question.act Gives the words for what it did.
 * @param {() => void} [question.after] Follows each attempt, since one that fails may have done a part.
 */
export function ask({ title, content, verb, isDestructive = false, act, after }) {
  const cancelled = new AbortController();
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const submit = h(`button.button.${isDestructive ? "destructive" : "primary"}`, verb);
  const cancel = button("Cancel", () => dialog.close());
  const parts = [h("h2", { id: "question" }, title), h("div.content", { id: "details" }, content), outcome];
  const form = /** @type {HTMLFormElement} */ (h("form", { onsubmit }, parts, h("div.actions", cancel, submit)));
  const labels = { "aria-labelledby": "question", "aria-describedby": "details" };
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", labels, { onclose, onkeydown: keepFocusIn }, form));
  document.body.append(dialog);
  // The focus goes to the first field, or else to Cancel: a second press of Enter does no harm.
  dialog.showModal();

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    outcome.replaceChildren();
    try {
      toast(await act({ form, signal: cancelled.signal, show: (progress) => patch(outcome, progress) }));
      dialog.close();
    } catch (error) {
      const cause = capital(error instanceof Error ? error.message : String(error));
      if (dialog.open) patch(outcome, h("p.callout.bad", { role: "alert" }, cause));
      else toast(cause);
    }
    submit.ariaDisabled = null;
    after?.();
  }

  function onclose() {
    cancelled.abort();
    dialog.remove();
    // The browser gives the focus back to what had it, unless that has gone meanwhile.
    if (document.activeElement === document.body) part("main").focus({ preventScroll: true });
  }
}

/** Left to itself, Tab would go on to the browser's own controls. */
function keepFocusIn(/** @type {KeyboardEvent & { currentTarget: HTMLElement }} */ event) {
  const stops = [...event.currentTarget.querySelectorAll("input, textarea, button")];
  if (event.shiftKey) stops.reverse();
  if (event.key !== "Tab" || document.activeElement !== stops.at(-1)) return;
  event.preventDefault();
  /** @type {HTMLElement} */ (stops[0]).focus();
}
