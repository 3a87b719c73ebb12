// Line charts of the last minutes. Places are percentages, so a chart fills any width and its text keeps its size.

/** @import { Point } from "../samples.js" */
import { h, svg } from "../dom.js";
import { NONE, compact, duration } from "../format.js";
import { MAX_GAP_SECONDS, now } from "../samples.js";
import { card } from "./layout.js";

/** @typedef {{ label: string, color: "in" | "out" | "dead" | "depth", points: Point[] }} Series */

/** The time axis widens as samples gather: seconds in all, and between ticks. */
const SPANS = [
  [60, 15],
  [120, 30],
  [300, 60],
];
const Y_STEPS = 4;
/** Or a few messages in passing would look like a backlog. */
const MIN_SPARKLINE_TOP = 50;

/**
 * @param {string} title
 * @param {string} unit
 * @param {(value: number) => string} format
 * @param {Series[]} series
 */
export function chart(title, unit, format, series) {
  const all = series.flatMap(({ points }) => points);
  const end = all.length > 0 ? Math.max(...all.map(({ time }) => time)) : now();
  const age = end - Math.min(end, ...all.map(({ time }) => time));
  const [span, tick] = SPANS.find(([seconds]) => age <= seconds) ?? SPANS[SPANS.length - 1];
  const top = Y_STEPS * roundStep(Math.max(0, ...all.map(({ value }) => value)) / Y_STEPS);
  const trends = series.map((it) => inWords(it, format)).join(" ");
  const summary = `${title}, in ${unit}, over the last ${duration(age)}. ${trends}`;
  const plot = svg("svg.plot", { role: "img", "aria-label": summary }, yAxis(top), xAxis(span, tick), [
    svg(
      "svg.lines",
      stretched(),
      series.map((it) => trace(it, end, span, top)),
    ),
  ]);
  const key = (/** @type {Series} */ { label, color, points }) => {
    const last = points.at(-1);
    return h(`li.${color}`, label, " ", h("strong", last ? format(last.value) : NONE));
  };
  return card(title, h("div.chart", h("p.unit", unit), plot), h("ul.legend", series.map(key)));
}

/** The shape of the last minute, with no axes. The figures beside it say the rest. @param {Point[]} points */
export function sparkline(points) {
  const end = points.at(-1)?.time ?? 0;
  const recent = points.filter(({ time }) => time >= end - 60);
  const peak = Math.max(0, ...recent.map(({ value }) => value));
  const span = Math.max(end - (recent[0]?.time ?? end), 1);
  const line = peak > 0 && trace({ color: "depth", points: recent }, end, span, Math.max(peak, MIN_SPARKLINE_TOP));
  return svg("svg.sparkline", stretched(), { "aria-hidden": "true" }, line);
}

function stretched() {
  return { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
}

/** The least round number that is no less, and at least 1. @param {number} rough */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const steps = [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8].map((factor) => factor * power);
  return steps.find((step) => step >= rough && Number.isInteger(step)) ?? 10 * power;
}

/** @param {number} top */
function yAxis(top) {
  return Array.from({ length: Y_STEPS + 1 }, (_, step) => {
    const y = `${100 - (100 * step) / Y_STEPS}%`;
    return [
      svg(step === 0 ? "line.baseline" : "line", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, compact((top * step) / Y_STEPS)),
    ];
  });
}

/** @param {number} span @param {number} tick */
function xAxis(span, tick) {
  return Array.from({ length: span / tick + 1 }, (_, step) => {
    const ago = step * tick;
    const label = ago === 0 ? "now" : tick < 60 ? `−${ago} s` : `−${ago / 60} min`;
    return svg("text", { x: `${100 - (100 * ago) / span}%`, y: "100%", dy: 18, "text-anchor": "middle" }, label);
  });
}

/** @param {Omit<Series, "label">} series @param {number} end @param {number} span @param {number} top */
function trace({ color, points }, end, span, top) {
  /** @type {string[][][]} */
  const runs = [];
  points.forEach(({ time, value }, index) => {
    if (index === 0 || time - points[index - 1].time > MAX_GAP_SECONDS) runs.push([]);
    runs[runs.length - 1].push(
      [100 - (100 * (end - time)) / span, 100 - (100 * value) / top].map((it) => it.toFixed(2)),
    );
  });
  const line = runs.map((run) => `M${run[0]}L${run.join("L")}`);
  const area = runs.map((run, index) => `${line[index]}V100H${run[0][0]}Z`);
  return svg(`g.${color}`, svg("path.area", { d: area.join("") }), svg("path.line", { d: line.join("") }));
}

/** @param {Series} series @param {(value: number) => string} format */
function inWords({ label, points }, format) {
  if (points.length === 0) return `${label}: not yet known.`;
  const values = points.map(({ value }) => value);
  const [first, last, peak] = [values[0], values[values.length - 1], Math.max(...values)].map(format);
  return `${label}: from ${first} to ${last} now, at most ${peak}.`;
}
