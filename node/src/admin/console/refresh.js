// Loads and draws the page at the current address, about once a second while the tab is in view.

/** @import { Child } from "./dom.js" */
/** @import { Overview } from "./model.js" */
/** @import { View } from "./router.js" */
import { ApiError, get, hasLogin, setLogin } from "./api.js";
import { icon } from "./components/icons.js";
import { empty, refusal } from "./components/layout.js";
import { loginForm } from "./components/login.js";
import { sidebar } from "./components/sidebar.js";
import { h, part, spellOut } from "./dom.js";
import { capital } from "./format.js";
import { patch } from "./patch.js";
import { here, openHere } from "./router.js";
import { forgetSamples, record } from "./samples.js";

const PERIOD_MS = 1000;

/** @type {View | undefined} */
let view;
/** Null until the view has loaded. @type {(() => Child) | null} */
let draw = null;
/** @type {Overview | undefined} */
let overview;
/** Counts polls. One that is overtaken drops its answers. */
let turn = 0;
let timer = 0;
/** While it is set nothing is asked, because the node locks out an address after a few bad logins. */
let isLoggedOut = false;

/** Opens the page afresh. What is on the screen stays until that has loaded. */
export function reload() {
  view = openHere();
  draw = null;
  document.title = view ? `${spellOut(view.title)} · amqp10` : "amqp10";
  return poll();
}

/** The same, from a blank page. */
export function enter() {
  if (isLoggedOut) return;
  part("main").replaceChildren(h("p.loading", { role: "status" }, "Loading…"));
  drawSidebar();
  reload();
}

/** For a change that needs nothing from the node. */
export function redraw() {
  if (draw) patch(part("main"), draw());
}

export async function poll() {
  clearTimeout(timer);
  if (isLoggedOut || document.hidden) return;
  const [mine, started] = [++turn, performance.now()];
  try {
    await load(() => mine === turn);
    if (mine === turn) showOutage(null);
  } catch (error) {
    if (mine === turn) showFailure(error);
  }
  if (mine !== turn) return;
  drawSidebar();
  // A node that is slow to answer gets as long a rest.
  const elapsed = performance.now() - started;
  timer = setTimeout(poll, Math.max(PERIOD_MS - elapsed, elapsed));
}

/** @param {() => boolean} isWanted */
async function load(isWanted) {
  // Alone and first, so that a login that has lapsed fails once.
  const latest = await get("overview").catch(async (error) => {
    const loaded = error instanceof ApiError && error.isOutage && (await view?.loadInOutage?.());
    if (loaded && isWanted()) {
      draw = loaded;
      redraw();
    }
    throw error;
  });
  if (!isWanted()) return;
  overview = latest;
  record(latest);
  if (view?.loadsOnce && draw) return;
  const loaded = view ? await view.load(latest) : () => empty("No such page", "Check the address, or use the menu.");
  if (!isWanted()) return;
  draw = loaded;
  redraw();
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof ApiError)) reportError(error);
  const problem = error instanceof ApiError ? error : new ApiError(500, `the console failed: ${error}`);
  showOutage(problem.isOutage ? problem : null);
  if (problem.isOutage) return;
  if (problem.status === 401) return logOut(hasLogin() ? `Your login has ended: ${problem.message}.` : "");
  draw = null;
  const home = h(
    "a.button",
    { href: "#/" },
    here().query.vhost ? "Go to the default virtual host" : "Go to the overview",
  );
  patch(part("main"), h("section.card", refusal(problem, home)));
}

/** @param {ApiError | null} outage */
function showOutage(outage) {
  document.body.classList.toggle("is-stale", outage !== null);
  const words = outage && `${capital(outage.message)}. What you see may be out of date. Trying again…`;
  patch(part("outage"), words && h("p.callout.bad", icon("alert"), words));
}

function drawSidebar() {
  const isLive = !document.body.classList.contains("is-stale");
  patch(part("sidebar"), !isLoggedOut && sidebar(overview, isLive, hasLogin() ? () => logOut("") : null));
}

/** Leaves nothing of what the last user saw. @param {string} why */
function logOut(why) {
  setLogin(null);
  forgetSamples();
  [isLoggedOut, overview, draw] = [true, undefined, null];
  turn++;
  showOutage(null);
  drawSidebar();
  document.querySelector("dialog")?.close();
  document.title = "Log in · amqp10";
  const form = loginForm(why, () => {
    isLoggedOut = false;
    enter();
    part("main").focus();
  });
  part("main").replaceChildren(form);
  form.querySelector("input")?.focus();
}
