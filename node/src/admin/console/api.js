// Requests to the node's API, in the current virtual host and with this tab's login.

/** @import { EntityId } from "./model.js" */
/** @import { Query } from "./router.js" */
import { here, queryString } from "./router.js";

/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {object | string} [body] A string is JSON already.
 * @property {string | null} [authorization] In the place of this tab's login.
 */

const READ_TIMEOUT_MS = 15_000;
/** The node gives up on a request after a minute. */
const WRITE_TIMEOUT_MS = 65_000;
const LOGIN_KEY = "amqp10.authorization";

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {string} cause */
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }

  /** The last three are also what a proxy says for a node that is down. */
  get isOutage() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

/** The Authorization header. */
let login = withStorage((storage) => storage.getItem(LOGIN_KEY)) ?? null;

export function hasLogin() {
  return login !== null;
}

/** @param {string | null} authorization */
export function setLogin(authorization) {
  login = authorization;
  withStorage((storage) => (login === null ? storage.removeItem(LOGIN_KEY) : storage.setItem(LOGIN_KEY, login)));
}

/** @param {EntityId} entity */
export function entityPath({ kind, name }) {
  // A browser resolves these even when they are escaped, and the request would reach something else.
  if (name === "." || name === "..") throw new ApiError(400, `a browser cannot put the name "${name}" in a URL`);
  return `${kind}s/${encodeURIComponent(name)}`;
}

/** @param {string} path @param {Query} [query] */
export function get(path, query) {
  return call("GET", path, { query });
}

/**
 * Gives the answer's JSON, if it has any.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 */
export async function call(method, path, options = {}) {
  const text = await (await request(method, path, options)).text();
  return text === "" ? undefined : JSON.parse(text);
}

/**
 * Gives the answer's body. All failures are an `ApiError`.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
export async function request(method, path, { query, body, authorization = login }) {
  const headers = new Headers({ "X-Requested-With": "console" });
  if (authorization) headers.set("Authorization", authorization);
  if (body) headers.set("Content-Type", "application/json");
  const url = `api/v1/${path}${queryString({ vhost: here().query.vhost, ...query })}`;
  const signal = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS);
  const json = typeof body === "string" ? body : JSON.stringify(body);
  let response, content;
  try {
    response = await fetch(url, { method, headers, body: json, signal, cache: "no-store" });
    content = await response.blob();
  } catch {
    throw new ApiError(0, signal.aborted ? "the node did not answer in time" : "the node cannot be reached");
  }
  if (!response.ok) throw new ApiError(response.status, causeIn(await content.text()) ?? `HTTP ${response.status}`);
  return content;
}

/**
 * For a part of a page that may be refused while the rest is not.
 * @template T
 * @param {Promise<T>} answer
 * @returns {Promise<T | ApiError>}
 */
export function orRefusal(answer) {
  return answer.catch((error) => {
    if (error instanceof ApiError && !error.isOutage && error.status !== 401) return error;
    throw error;
  });
}

/** @param {string} text @returns {string | undefined} */
function causeIn(text) {
  try {
    return JSON.parse(text).error;
  } catch {
    return undefined;
  }
}

/**
 * A browser may forbid storage. The login then lasts until the page is loaded again.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
