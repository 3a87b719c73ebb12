// The counts that this tab has seen, and the rates that follow from them. The node keeps no history.

/** @import { Depth, Entity, EntityId, Page, Totals } from "./model.js" */
/** @import { Query } from "./router.js" */
import { entityPath, get } from "./api.js";
import { here } from "./router.js";

/** @typedef {"in" | "out" | "dead" | "depth"} Measure */
/** @typedef {Record<Measure | "time", number>} Sample The time is in seconds. All but the depth are totals. */
/** @typedef {{ time: number, value: number }} Point */

const KEPT_SECONDS = 300;
/** Beyond this, the series that was seen least lately is forgotten. */
const MAX_SERIES = 500;
/** Samples that are further apart, as when the tab was hidden, are not joined by a line or a rate. */
export const MAX_GAP_SECONDS = 10;
const MIN_GAP_SECONDS = 0.5;
/** A rate is the mean over this long. Over one poll, a steady trickle would look like spikes. */
const RATE_SECONDS = 3;

/** @type {Map<string, Sample[]>} */
const series = new Map();

export function now() {
  return Date.now() / 1000;
}

/** Lists entities, and records them. @param {Query} query */
export async function listEntities(query) {
  const { vhost } = here().query;
  /** @type {Page<Entity>} */
  const page = await get("entities", query);
  recordEntities(page.items, vhost);
  return page;
}

/** Gets an entity, and records it. @param {EntityId} id */
export async function getEntity(id) {
  const { vhost } = here().query;
  /** @type {Entity} */
  const entity = await get(entityPath(id));
  recordEntities([entity], vhost);
  return entity;
}

/** @param {{ depth: Depth, totals: Totals }} counts @param {EntityId} [entity] None is the virtual host. */
export function record({ depth, totals }, entity) {
  const time = now();
  const key = keyOf(entity);
  const samples = (series.get(key) ?? []).filter((sample) => sample.time > time - KEPT_SECONDS && sample.time <= time);
  const flow =
    entity?.kind === "topic"
      ? { in: totals.routed + totals.unroutable, out: totals.routed, dead: totals.unroutable }
      : { in: totals.published, out: totals.consumed, dead: totals.dead_lettered };
  if (time - (samples.at(-1)?.time ?? 0) >= MIN_GAP_SECONDS) samples.push({ time, depth: depth.messages, ...flow });
  series.delete(key);
  series.set(key, samples);
  if (series.size > MAX_SERIES) series.delete(series.keys().next().value ?? key);
}

export function forgetSamples() {
  series.clear();
}

/** The messages that an entity has, or that a group has yet to settle. @param {Entity} entity */
export function backlog(entity) {
  return entity.lag ?? entity.depth.messages;
}

/** @param {EntityId} [entity] @returns {Point[]} */
export function depths(entity) {
  return samplesOf(entity).map(({ time, depth }) => ({ time, value: depth }));
}

/** @param {Measure} total @param {EntityId} [entity] @returns {Point[]} */
export function rates(total, entity) {
  const samples = samplesOf(entity);
  return samples.flatMap(({ time }, index) => {
    const value = slope(samples, index, total, RATE_SECONDS);
    return value === null ? [] : [{ time, value }];
  });
}

/**
 * The change in a second, lately. It is null until there are two samples.
 * @param {Measure} measure
 * @param {EntityId} [entity]
 */
export function latestRate(measure, entity, seconds = RATE_SECONDS) {
  const samples = samplesOf(entity);
  return slope(samples, samples.length - 1, measure, seconds);
}

/** @param {Sample[]} samples @param {number} last @param {Measure} measure @param {number} seconds */
function slope(samples, last, measure, seconds) {
  let first = last;
  while (first > 0 && samples[last].time - samples[first].time < seconds - MIN_GAP_SECONDS) {
    const [before, after] = [samples[first - 1], samples[first]];
    // A total falls when an entity is deleted, which tells nothing of a rate.
    if (after.time - before.time > MAX_GAP_SECONDS || (measure !== "depth" && after[measure] < before[measure])) break;
    first--;
  }
  if (first === last) return null;
  return (samples[last][measure] - samples[first][measure]) / (samples[last].time - samples[first].time);
}

/** Drops an answer from a virtual host that has been left. @param {Entity[]} entities @param {string} [vhost] */
function recordEntities(entities, vhost) {
  if (vhost !== here().query.vhost) return;
  for (const it of entities) record({ totals: it.totals, depth: { ...it.depth, messages: backlog(it) } }, it);
}

/** @param {EntityId} [entity] */
function samplesOf(entity) {
  return series.get(keyOf(entity)) ?? [];
}

/** @param {EntityId} [entity] */
function keyOf(entity) {
  return JSON.stringify([here().query.vhost ?? "/", entity?.kind, entity?.name]);
}
