// A message's body, as laid-out JSON, as text or as a hex dump.

/** @import { Body } from "../decode.js" */
/** @import { Message } from "../model.js" */
import { hexDump } from "../decode.js";
import { h, hasFewHidden } from "../dom.js";
import { shorten, size } from "../format.js";
import { asText, indent } from "../json.js";
import { here, hrefWith } from "../router.js";
import { tabs } from "./controls.js";
import { card, empty } from "./layout.js";

/** More would make the page slow. Longer JSON is laid out, but not coloured. */
const MAX_COLOURED_TOKENS = 20_000;
/** Deep nesting is mostly indents. JSON that they would make longer than this is shown as it came. */
const MAX_LAID_OUT_LENGTH = 1 << 20;
export const PREVIEW_BYTES = 256;

/** The address says which form, under `as`. By default it is the most readable one. @param {Body} body */
export function bodyCard({ bytes, text, isJson, isCut, note }) {
  if (bytes.length === 0) return card("Body", empty(isCut ? "The body cannot be decoded" : "The body is empty"));
  const forms = [
    { label: "JSON", fits: isJson, draw: () => coloured(text ?? "") },
    { label: "Text", fits: text !== null, draw: () => text },
    { label: "Hex", fits: true, draw: () => hexDump(bytes) },
  ].filter(({ fits }) => fits);
  // Binary data is often valid UTF-8 too.
  const usual = isJson || hasFewHidden(text ?? "") ? forms[0] : forms[forms.length - 1];
  const current = forms.find(({ label }) => label === here().query.as) ?? usual;
  const choices = forms.map((it) => ({ label: it.label, href: hrefWith({ as: it.label }), isCurrent: it === current }));
  const notes = [note, isCut && `Only the first ${size(bytes.length)} is shown. Download the message for the rest.`];
  const pre = { tabindex: 0, role: "group", "aria-label": `Body as ${current.label}`, "data-key": current.label };
  const content = [
    (note || isCut) && h("p.note", notes.filter(Boolean).join(" ")),
    h(`pre.body.${current.label.toLowerCase()}`, pre, current.draw()),
  ];
  return card("Body", content, tabs("Form of the body", choices));
}

/** One line for a list. @param {Message} message */
export function preview({ body, body_type, content_encoding }) {
  if (body === undefined) return h("span.faint", "Empty");
  if (body_type === "base64")
    return h("span.muted", "Binary", content_encoding && `, ${shorten(content_encoding, 20)}`);
  return h("code.plain", shorten(asText(body).replace(/[ \t\r\n]+/g, " "), PREVIEW_BYTES));
}

/** @param {string} json */
function coloured(json) {
  const tokens = indent(json);
  const laidOut = tokens.map(({ text }) => text).join("");
  if (laidOut.length > MAX_LAID_OUT_LENGTH) return json;
  if (tokens.length > MAX_COLOURED_TOKENS || !hasFewHidden(json)) return laidOut;
  return tokens.map(({ text, type }) => (type === "layout" ? text : h(`span.${type}`, text)));
}
