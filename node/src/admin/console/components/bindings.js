// Bindings, as words and as a table.

/** @import { Binding } from "../model.js" */
import { h } from "../dom.js";
import { entityLink } from "./entity.js";
import { table } from "./table.js";

/** What a message must have to pass. It is empty if all do. @param {Binding} binding */
export function condition({ key, filter }) {
  return [key === "" ? '""' : key, filter === "true" ? null : filter].filter((part) => part !== null).join(" and ");
}

/** @param {Binding} binding */
export function destinationOf({ destination, destination_kind }) {
  return { kind: destination_kind, name: destination };
}

/** @param {Binding[]} bindings */
export function bindingTable(bindings) {
  const takes = (/** @type {Binding} */ it) => (condition(it) ? h("code", condition(it)) : "Every message");
  return table("Bindings", bindings, (it) => [it.source, it.destination_kind, it.destination, it.name], [
    { label: "From", look: "wraps", cell: (it) => entityLink({ kind: "topic", name: it.source }) },
    { label: "To", look: "wraps", cell: (it) => entityLink(destinationOf(it)) },
    { label: "Takes", look: "wraps.muted", cell: takes },
  ]);
}
