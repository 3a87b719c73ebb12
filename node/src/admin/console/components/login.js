// The form that a node with users shows first.

import { call, setLogin } from "../api.js";
import { h } from "../dom.js";
import { capital } from "../format.js";
import { patch } from "../patch.js";
import { field, valueIn } from "./controls.js";
import { brand } from "./sidebar.js";

/** @param {string} why What ended the last login, if anything. @param {() => void} onLogin */
export function loginForm(why, onLogin) {
  const outcome = h("div.outcome", { role: "alert" }, why && h("p.callout.warn", why));
  const onsubmit = async (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    try {
      const authorization = authorizationIn(event.target);
      // With no virtual host named, the node takes any that the user may enter.
      await call("GET", "overview", { query: { vhost: null }, authorization });
      setLogin(authorization);
      onLogin();
    } catch (error) {
      patch(outcome, h("p.callout.bad", capital(error instanceof Error ? error.message : String(error))));
    }
  };
  return h(
    "form.card.login",
    { onsubmit },
    brand(),
    h("h1", "Log in"),
    field("Name", h("input", { name: "name", autocomplete: "username", autocapitalize: "off", spellcheck: "false" })),
    field("Password", h("input", { name: "password", type: "password", autocomplete: "current-password" })),
    h("p.or", "or"),
    field(
      "Token",
      h("input", { name: "token", type: "password", autocomplete: "off" }),
      "A JWT or an Azure signature.",
    ),
    outcome,
    h("button.button.primary", "Log in"),
  );
}

/** @param {HTMLFormElement} form */
function authorizationIn(form) {
  const [name, token] = [valueIn(form, "name"), valueIn(form, "token").trim()];
  if (/[^ -~]/.test(token)) throw new Error("a token has only printable ASCII characters");
  if (token) return `Bearer ${token}`;
  if (!name) throw new Error("give a name and password, or a token");
  const bytes = new TextEncoder().encode(`${name}:${valueIn(form, "password")}`);
  return `Basic ${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))}`;
}
