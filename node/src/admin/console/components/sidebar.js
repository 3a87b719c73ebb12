// What is beside every page: the menu, the virtual host, and who is logged in.

/** @import { Overview } from "../model.js" */
import { h } from "../dom.js";
import { here, href, pages } from "../router.js";
import { button, field } from "./controls.js";
import { icon } from "./icons.js";

export function brand() {
  return h("div.brand", h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }), "amqp10");
}

/** @param {Overview | undefined} overview @param {boolean} isLive @param {(() => void) | null} logOut */
export function sidebar(overview, isLive, logOut) {
  const [section] = here().path.split("/");
  const links = pages.map(
    ({ path, menu }) =>
      menu &&
      (menu.isShown?.(overview) ?? true) &&
      h("a", { href: href(path), "aria-current": path === section && "page" }, icon(menu.icon), menu.label),
  );
  return [
    brand(),
    h("nav.menu", { "aria-label": "Main" }, links),
    overview && hostSwitcher(overview.virtual_hosts, section),
    h(
      "div.session",
      h(`span.pulse.${isLive ? "good" : "bad"}`, isLive ? "Live" : "Unreachable"),
      overview?.user && h("span.user", overview.user),
      logOut && button("Log out", logOut, { look: "small" }),
    ),
  ];
}

/** @param {string[]} hosts @param {string} section */
function hostSwitcher(hosts, section) {
  // The node makes the same choice for a request that names none.
  const current = here().query.vhost ?? (hosts.includes("/") ? "/" : hosts[0]);
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
    location.assign(href(section, { vhost: target.value }));
  const option = (/** @type {string} */ value) => h("option", { value, selected: value === current }, value);
  const options = [...new Set([...hosts, current])].map(option);
  return field("Virtual host", h("select", { onchange, "aria-label": "Virtual host" }, options));
}
