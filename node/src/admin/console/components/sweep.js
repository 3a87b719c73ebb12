// Purge and redrive: a question that states the count, and then the work in steps.

/** @import { EntityId, State, Swept } from "../model.js" */
/** @import { Work } from "./dialog.js" */
import { call, entityPath } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { reload } from "../refresh.js";
import { here } from "../router.js";
import { ask } from "./dialog.js";

/**
 * @typedef {object} Choice
 * @property {number} limit The count that the user is told. No more are taken, though more may have come.
 * @property {State} [state]
 * @property {string} [selector]
 * @property {number[]} [sequences]
 */

const STEP_SECONDS = 0.5;

/** @param {EntityId} entity @param {Choice} choice @param {() => void} [onDone] */
export function askToRedrive(entity, choice, onDone) {
  const effect = [
    "Each goes to the back of ",
    h("strong", entity.name),
    " and nowhere else, with no failures counted.",
  ];
  ask({
    title: `Redrive ${amount(choice)}?`,
    content: [matching(choice), h("p", effect)],
    verb: "Redrive",
    async act(work) {
      const outcome = await sweep(`${entityPath(entity)}/redrive`, choice, "Sent back", work);
      onDone?.();
      return outcome;
    },
    after: onDone ? undefined : reload,
  });
}

/** @param {EntityId} entity @param {Choice} choice */
export function askToPurge(entity, choice) {
  const effect = ["Each is removed from ", h("strong", entity.name), " unread. This cannot be undone."];
  const spared = choice.state ? "Messages that come later stay." : "Locked messages, dead letters and later ones stay.";
  ask({
    title: `Purge ${amount(choice)}?`,
    content: [matching(choice), h("p", effect), !choice.sequences && h("p", spared)],
    verb: "Purge",
    isDestructive: true,
    act: (work) => sweep(`${entityPath(entity)}/purge`, choice, "Purged", work),
    after: reload,
  });
}

/** @param {Choice} choice */
function noun({ state }) {
  return state === "dead" ? "dead letter" : state ? `${state} message` : "message";
}

/** @param {Choice} choice */
function amount(choice) {
  return `${choice.selector ? "up to " : ""}${plural(choice.limit, noun(choice))}`;
}

/** @param {Choice} choice */
function matching({ selector }) {
  return selector && h("p", "Only those that match ", h("code", selector), ".");
}

/** @param {string} path @param {Choice} choice @param {string} done @param {Work} work */
async function sweep(path, choice, done, { signal, show }) {
  // The Back button can change the virtual host between two steps.
  const query = { vhost: here().query.vhost };
  let total = 0;
  /** @type {string | null} */
  let resume = null;
  do {
    // How many a selector matches is not known beforehand.
    const bar = h("progress", { max: choice.limit, value: !choice.selector && total, "aria-label": "Progress" });
    show([bar, h("p", `${done} ${count(total)} so far. Cancel stops there.`)]);
    /** @type {object} */
    const body = { ...choice, limit: choice.limit - total, seconds: STEP_SECONDS, resume };
    /** @type {Swept} */
    const step = await call("POST", path, { query, body }).catch((error) => {
      throw total > 0 ? new Error(`${done} ${plural(total, noun(choice))}, and then: ${error.message}`) : error;
    });
    total += step.count;
    resume = total < choice.limit ? step.resume : null;
  } while (resume !== null && !signal.aborted);
  return `${done} ${plural(total, noun(choice))}${resume === null ? "" : ", and then stopped"}.`;
}
