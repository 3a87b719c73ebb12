// One connection, with its links.

/** @import { Connection } from "../model.js" */
import { call, get } from "../api.js";
import { button, toast } from "../components/controls.js";
import { card, empty, facts, heading, tiles } from "../components/layout.js";
import { askToClose, isStuck, linkTable } from "../components/links.js";
import { h } from "../dom.js";
import { count, duration, time } from "../format.js";
import { poll } from "../refresh.js";
import { addPage, href } from "../router.js";

const MAX_LINKS = 200;

addPage({
  path: "connections/:id",
  open({ id }) {
    if (!/^\d+$/.test(id)) throw new URIError("a connection has a number");
    return {
      title: `Connection ${id}`,
      async load() {
        /** @type {Connection} */
        const connection = await get(`connections/${id}`);
        return () => draw(connection);
      },
    };
  },
});

/** @param {Connection} connection */
function draw(connection) {
  const { id, container, peer, links = [] } = connection;
  const list = href("connections");
  const close = () => askToClose(id, connection, () => location.replace(list));
  const shown = [...links].sort((a, b) => Number(isStuck(b)) - Number(isStuck(a))).slice(0, MAX_LINKS);
  const rest = links.length > MAX_LINKS && h("span.muted", `${MAX_LINKS} of ${count(links.length)}, the stuck first`);
  const details = facts([
    ["From", peer],
    ["User", connection.user],
    ["Virtual host", connection.virtual_host],
    ["Library", connection.product],
    ["Encryption", connection.encrypted ? "TLS" : "None"],
    ["Connected", time(connection.connected_at)],
  ]);
  return [
    heading(h("bdi", container || peer), {
      trail: [["Connections", list]],
      detail: `Connection ${id}`,
      actions: button("Close connection", close, { look: "careful" }),
    }),
    tiles([
      { label: "Producers", value: count(connection.producers) },
      { label: "Consumers", value: count(connection.consumers) },
      { label: "Held messages", value: count(connection.held) },
      { label: "Stalled", value: duration(connection.stalled_seconds), tone: isStuck(connection) ? "bad" : "" },
    ]),
    card("Links", shown.length > 0 ? linkTable(shown) : empty("It has no links"), rest),
    h("div.columns", card("Client", details), traceCard(connection)),
  ];
}

/** @param {Connection} connection */
function traceCard({ id, traced }) {
  const onclick = () =>
    call("PUT", `connections/${id}/trace`, { body: { enabled: !traced } }).then(poll, (error) =>
      toast(`The trace was not switched: ${error.message}.`),
    );
  const toggle = h("button.switch", {
    role: "switch",
    "aria-checked": `${traced}`,
    "aria-label": "Frame trace",
    onclick,
  });
  return card("Frame trace", h("p.prose", "While it is on, the node logs each frame of this connection."), toggle);
}
