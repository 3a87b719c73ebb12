// The list of connections.

/** @import { Connection, Page } from "../model.js" */
import { get } from "../api.js";
import { pager } from "../components/controls.js";
import { badge, empty, heading } from "../components/layout.js";
import { clientLink, stalledTime } from "../components/links.js";
import { figure, table } from "../components/table.js";
import { h } from "../dom.js";
import { NONE, plural, shorten, time } from "../format.js";
import { addPage } from "../router.js";

const PAGE_SIZE = 50;

addPage({
  path: "connections",
  menu: { label: "Connections", icon: "connections" },
  open: (_, { after }) => ({
    title: "Connections",
    async load(overview) {
      /** @type {Page<Connection>} */
      const { items, next } = await get("connections", { after, limit: PAGE_SIZE });
      const nothing = () =>
        empty("No connections", "There are none in this virtual host that you may see.", "connections");
      return () => [
        heading("Connections", { detail: `${plural(overview.connections, "connection")} on the whole node` }),
        h("section.card", items.length > 0 ? list(items) : nothing(), pager(next)),
      ];
    },
  }),
});

/** @param {Connection[]} connections */
function list(connections) {
  const client = (/** @type {Connection} */ it) => [
    clientLink(it.id, it),
    it.traced && [" ", badge("Traced", "accent")],
    it.product && h("small", it.product),
  ];
  return table("Connections", connections, ({ id }) => id, [
    { label: "Client", look: "wide", cell: client },
    { label: "From", look: "minor.muted", cell: (it) => [it.peer, it.encrypted && [" ", badge("TLS", "good")]] },
    { label: "User", look: "minor.muted", cell: (it) => shorten(it.user ?? NONE, 24) },
    { label: "Producers", look: "number.minor", cell: (it) => figure(it.producers) },
    { label: "Consumers", look: "number.minor", cell: (it) => figure(it.consumers) },
    { label: "Held", look: "number", cell: (it) => figure(it.held) },
    { label: "Stalled", look: "number", cell: stalledTime },
    { label: "Connected", look: "number.minor.muted", cell: (it) => time(it.connected_at) },
  ]);
}
