// The members of the cluster, as the one that serves this page sees them.

/** @import { ClusterStatus, Member } from "../model.js" */
import { get } from "../api.js";
import { badge, card, facts, heading } from "../components/layout.js";
import { figure, table } from "../components/table.js";
import { h } from "../dom.js";
import { NONE, capital, count, plural, size } from "../format.js";
import { addPage } from "../router.js";

const TONES = /** @type {const} */ ({ leader: "good", follower: "", joining: "warn", leaving: "warn" });

addPage({
  path: "cluster",
  menu: { label: "Cluster", icon: "cluster", isShown: (overview) => overview?.in_cluster === true },
  // A member that has no leader gives no overview, and still answers this.
  open: () => ({ title: "Cluster", load, loadInOutage: load }),
});

async function load() {
  /** @type {ClusterStatus} */
  const { name, cluster, term, leader, members } = await get("cluster");
  const details = facts([
    ["Leader", leader ?? "None: this member is cut off from a majority, or an election is under way"],
    ["Term", count(term)],
    ["Cluster id", cluster ?? "Not yet founded or joined"],
  ]);
  return () => [
    heading("Cluster", { detail: plural(members.length, "member") }),
    card(`Seen from ${name}`, details, leader === null ? badge("No leader", "bad") : badge("Serving", "good")),
    card("Members", memberTable(members)),
  ];
}

/** @param {Member[]} members */
function memberTable(members) {
  const who = (/** @type {Member} */ it) => [h("div", h("bdi", it.name)), it.error && h("span.bad", it.error)];
  return table("Members", members, ({ name }) => name, [
    { label: "Member", look: "wide", cell: who },
    { label: "Role", cell: (it) => badge(capital(it.role), TONES[it.role]) },
    { label: "State", cell: (it) => (it.reachable ? badge("Up", "good") : badge("Out of reach", "bad")) },
    { label: "Address", look: "minor.muted", cell: (it) => it.address ?? NONE },
    { label: "Applied", look: "number.minor", cell: (it) => (it.applied === null ? NONE : figure(it.applied)) },
    { label: "Behind", look: "number", cell: (it) => (it.behind === null ? NONE : figure(it.behind)) },
    { label: "Log", look: "number.minor.muted", cell: (it) => (it.log_bytes === null ? NONE : size(it.log_bytes)) },
    { label: "Version", look: "minor.muted", cell: (it) => it.version ?? NONE },
  ]);
}
