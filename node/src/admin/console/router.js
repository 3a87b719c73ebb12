// The pages, and the addresses after `#` that lead to them. All that a page shows follows from its address.

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./components/icons.js" */
/** @import { EntityId, Kind, Overview } from "./model.js" */

/**
 * @typedef {object} Page
 * @property {string} path A segment such as `:name` matches any.
 * @property {{ label: string, icon: IconName, isShown?: (overview?: Overview) => boolean }} [menu]
 * @property {(params: Record<string, string>, query: Record<string, string | undefined>) => View} open
 */

/**
 * A page at one address.
 * @typedef {object} View
 * @property {string} title
 * @property {(overview: Overview) => Promise<() => Child>} load Asks the API, and gives what draws the answer.
 * @property {() => Promise<() => Child>} [loadInOutage] The same, for when there is no overview to be had.
 * @property {boolean} [loadsOnce] Otherwise it loads every second.
 */

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @type {Kind[]} */
export const KINDS = ["queue", "topic", "stream", "subscription", "group"];

/** @type {Page[]} */
export const pages = [];

/** @param {Page} page */
export function addPage(page) {
  pages.push(page);
}

export function here() {
  const [, path, search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  /** @type {Record<string, string | undefined>} */
  const query = Object.fromEntries(new URLSearchParams(search));
  return { path, query };
}

/** Gives nothing if no page has this address. */
export function openHere() {
  const { path, query } = here();
  for (const page of pages) {
    const match = new RegExp(`^${page.path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(path);
    if (!match) continue;
    try {
      const params = Object.entries(match.groups ?? {}).map(([name, text]) => [name, decodeURIComponent(text)]);
      return page.open(Object.fromEntries(params), query);
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
    }
  }
  return undefined;
}

/** Leaves out what is unset or empty. @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, `${value}`]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** An address in the current virtual host. @param {string} path @param {Query} [query] */
export function href(path, query) {
  return `#/${path}${queryString({ vhost: here().query.vhost, ...query })}`;
}

/** This address with some of its query changed, at the start of its list. @param {Query} changes */
export function hrefWith(changes) {
  const { path, query } = here();
  return href(path, { ...query, after: null, ...changes });
}

/** @param {EntityId} entity @param {string} [rest] @param {Query} [query] */
export function entityHref({ kind, name }, rest = "", query = {}) {
  return href(`entities/${kind}s/${encodeURIComponent(name)}${rest}`, query);
}

/** The reverse, for a path with `:collection` and `:name`. @param {Record<string, string>} params */
export function entityAt({ collection, name }) {
  const kind = KINDS.find((it) => `${it}s` === collection);
  if (!kind) throw new URIError(`${collection} is no kind of entity`);
  return { kind, name };
}
