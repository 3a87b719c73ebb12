// Line icons on a grid of 24. Words beside each one say the same, so they are hidden from screen readers.

import { svg } from "../dom.js";

/** @typedef {keyof typeof PATHS} IconName */

const ring = (/** @type {number[]} */ ...[x, y, r]) =>
  `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  entities: "M12 3 3 8l9 5 9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  topology: `${ring(5, 12, 2.5)}${ring(19, 5, 2.5)}${ring(19, 19, 2.5)}M7.5 11 16.5 6M7.5 13l9 5`,
  connections: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  cluster: "M9 3h6v6H9zM3 15h6v6H3zM15 15h6v6h-6zM10 9l-4 6M14 9l4 6M9 18h6",
  peers: "M4 8h16M16 4l4 4-4 4M20 16H4M8 12l-4 4 4 4",
  queue: "M3 6h18v12H3zM9 6v12M15 6v12",
  topic: "M3 12h18M8 12c5 0 4-7 9-7h4M8 12c5 0 4 7 9 7h4",
  stream: "M3 9c3-5 6 0 9 0s6-5 9 0M3 17c3-5 6 0 9 0s6-5 9 0",
  subscription: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  group: `${ring(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18.5 15a6 6 0 0 1 3 5`,
  alert: "M12 3.5 2.5 20h19zM12 10v4M12 17v.01",
  growing: "M3 17l6-6 4 4 8-8M15 7h6v6",
  waiting: `${ring(12, 12, 9)}M12 7v5l3 2`,
  dead: `${ring(12, 12, 9)}M9 9l6 6M15 9l-6 6`,
  check: `${ring(12, 12, 9)}M8 12.5l3 3 5-6`,
  search: `${ring(11, 11, 7)}M16 16l5 5`,
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
};

/** @param {IconName} name */
export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
