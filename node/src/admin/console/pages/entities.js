// The list of entities. The node searches, sorts and pages it, so its length costs the browser nothing.

import { pager, search, tabs } from "../components/controls.js";
import { entityTable } from "../components/entity.js";
import { empty, heading } from "../components/layout.js";
import { h } from "../dom.js";
import { capital, count } from "../format.js";
import { KINDS, addPage, href, hrefWith } from "../router.js";
import { listEntities } from "../samples.js";

const PAGE_SIZE = 50;

addPage({
  path: "entities",
  menu: { label: "Entities", icon: "entities" },
  open: (_, { kind, search: text, parent, sort, after }) => ({
    title: "Entities",
    async load(overview) {
      const { items, next } = await listEntities({ kind, search: text, parent, sort, after, limit: PAGE_SIZE });
      const total = KINDS.reduce((sum, it) => sum + overview[`${it}s`], 0);
      const choices = [undefined, ...KINDS].map((it) => ({
        label: it ? `${capital(it)}s` : "All",
        count: count(it ? overview[`${it}s`] : total),
        href: hrefWith({ kind: it }),
        isCurrent: it === kind,
      }));
      const detail = parent && [
        "Only those of ",
        h("strong", parent),
        ". ",
        h("a", { href: href("entities") }, "Show all"),
      ];
      const nothing = () =>
        total === 0
          ? empty("No entities yet", "Sending to a name, or receiving from it, makes a queue.", "entities")
          : empty("Nothing matches", "Try another name or kind.", "search");
      return () => [
        heading("Entities", { detail }),
        h(
          "section.card",
          h("div.toolbar", tabs("Kind", choices), search("search", "Search by name")),
          items.length > 0 ? entityTable("Entities", items, { isSortable: true }) : nothing(),
          pager(next),
        ),
      ];
    },
  }),
});
