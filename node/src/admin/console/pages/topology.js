// How topics are bound, a few topics at a time.

/** @import { Binding, Page } from "../model.js" */
import { get } from "../api.js";
import { button, pager, search } from "../components/controls.js";
import { diagram } from "../components/diagram.js";
import { entityLink } from "../components/entity.js";
import { empty, heading } from "../components/layout.js";
import { h } from "../dom.js";
import { reload } from "../refresh.js";
import { addPage } from "../router.js";
import { listEntities } from "../samples.js";

const TOPICS = 20;
const BINDINGS_PER_TOPIC = 10;

addPage({
  path: "topology",
  menu: { label: "Topology", icon: "topology" },
  open: (_, { search: text, after }) => ({
    title: "Topology",
    loadsOnce: true,
    async load() {
      const topics = await listEntities({ kind: "topic", search: text, after, limit: TOPICS });
      const names = topics.items.map(({ name }) => name);
      /** @type {Page<Binding>[]} */
      const pages = await Promise.all(names.map((source) => get("bindings", { source, limit: BINDINGS_PER_TOPIC })));
      const nothing = () =>
        text
          ? empty("No topic matches", undefined, "search")
          : empty("No topics yet", "Queues need no bindings.", "topic");
      return () => [
        heading("Topology", { detail: "Where each topic sends its messages", actions: button("Refresh", reload) }),
        h(
          "section.card",
          h("div.toolbar", search("search", "Search topics")),
          names.length > 0 ? forest(new Map(names.map((name, index) => [name, pages[index]]))) : nothing(),
          pager(topics.next),
        ),
      ];
    },
  }),
});

/** @param {Map<string, Page<Binding>>} topics */
function forest(topics) {
  const bindings = [...topics.values()].flatMap(({ items }) => items);
  const fed = new Set(bindings.filter((it) => it.destination_kind === "topic").map((it) => it.destination));
  const undrawn = new Map([...topics].filter(([, { items }]) => items.length > 0));
  const unbound = [...topics.keys()].filter((name) => !undrawn.has(name) && !fed.has(name));
  // A topic that another feeds comes last, by when it has usually been drawn under that one.
  const roots = [...undrawn.keys()].sort((a, b) => Number(fed.has(a)) - Number(fed.has(b)));
  return [
    roots.map((name) => undrawn.has(name) && h("div.scroller.tree", { "data-key": name }, diagram(name, undrawn))),
    unbound.length > 0 &&
      h(
        "div.unbound",
        h("h2", "With no bindings"),
        unbound.map((name) => entityLink({ kind: "topic", name })),
      ),
  ];
}
