// JSON as text. A body's numbers are never parsed: a double would round a 64-bit id to another, plausible one.
// The API itself puts such integers in quotes.

/** @typedef {{ text: string, type: "key" | "string" | "literal" | "layout" }} Token */

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g;
/** Deeper levels are not indented further, or the text could grow by the square of its length. */
const MAX_INDENTS = 24;

/** A string as it is, and any other value as JSON. @param {unknown} value */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Lays out JSON, or the start of it, and changes nothing but white space. @param {string} json */
export function indent(json) {
  /** @type {Token[]} */
  const tokens = [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENTS))}`;
  const layout = (/** @type {string} */ text) => tokens.push({ text, type: "layout" });
  for (const [text, string, colon] of json.matchAll(TOKEN)) {
    if (string) {
      tokens.push({ text: string, type: colon ? "key" : "string" });
      if (colon) layout(": ");
    } else if (text === "{" || text === "[") {
      depth++;
      layout(text + newLine());
    } else if (text === "}" || text === "]") {
      depth = Math.max(depth - 1, 0);
      layout(newLine() + text);
    } else if (text === ",") layout(text + newLine());
    else if (/^[{[]/.test(text)) layout(text.replace(/\s/g, ""));
    else tokens.push({ text, type: "literal" });
  }
  return tokens;
}
