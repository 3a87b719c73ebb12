// The dialog that moves a consumer group.

/** @import { Entity } from "../model.js" */
import { call, entityPath } from "../api.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { backlog } from "../samples.js";
import { field, valueIn } from "./controls.js";
import { ask } from "./dialog.js";

const PLACES = "first, last, next, an offset, a time such as 2026-01-31T08:00:00Z, or an age such as 2h";

/** @param {Entity} group */
export function askToRewind(group) {
  ask({
    title: `Rewind ${group.name}`,
    content: [
      h("p", "The group goes on from there. It gets later messages again, and skips earlier ones that it has not had."),
      field("Move to", h("input.code", { name: "to", required: true, autocomplete: "off" }), PLACES),
    ],
    verb: "Rewind",
    async act({ form }) {
      const moved = await call("POST", `${entityPath(group)}/rewind`, { body: { to: valueIn(form, "to").trim() } });
      return `Rewound. The group has ${plural(backlog(moved), "message")} to go.`;
    },
  });
}
