// From a message's body, as the API gives it, to bytes and text that a person can read.

/** @import { Message } from "./model.js" */
import { asText, isJson } from "./json.js";

/**
 * @typedef {object} Body
 * @property {Uint8Array} bytes
 * @property {string | null} text Null if the bytes are not UTF-8.
 * @property {boolean} isJson
 * @property {boolean} isCut
 * @property {string} [note] What was done to it, or could not be.
 */

/** The most that is unpacked or shown. A few compressed bytes can stand for gigabytes. */
export const MAX_BODY_BYTES = 256 * 1024;
/** The most that one write to the decompressor can grow to is about a thousand times this. */
const PACKED_CHUNK_BYTES = 1024;

/** Some clients leave zlib's header off what they call deflate. @type {Map<string, CompressionFormat[]>} */
const FORMATS = new Map([
  ["gzip", ["gzip"]],
  ["x-gzip", ["gzip"]],
  ["deflate", ["deflate", "deflate-raw"]],
]);

/**
 * @param {Message} message
 * @param {boolean} isTruncated Whether the API gave only the start.
 * @returns {Promise<Body>}
 */
export async function decode(message, isTruncated) {
  const bytes = bytesOf(message);
  const encoding = message.content_encoding?.trim().toLowerCase() ?? "";
  const formats = bytes.length > 0 ? FORMATS.get(encoding) : undefined;
  if (!formats) return read(bytes, isTruncated);
  for (const format of formats) {
    const unpacked = await unpack(bytes, format, isTruncated);
    if (unpacked) return { ...read(unpacked, isTruncated), note: `Unpacked from ${encoding}.` };
  }
  return { ...read(bytes, isTruncated), note: `It is not valid ${encoding}, so it is shown as it was sent.` };
}

/** Rows of an offset, 16 bytes, and those bytes as ASCII. @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const rows = [];
  for (let offset = 0; offset < bytes.length; offset += 16) {
    const row = [...bytes.subarray(offset, offset + 16)];
    const hex = row.map((byte, index) => (index === 8 ? " " : "") + byte.toString(16).padStart(2, "0")).join(" ");
    const ascii = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "·")).join("");
    rows.push(`${offset.toString(16).padStart(8, "0")}  ${hex.padEnd(48)}  ${ascii}`);
  }
  return rows.join("\n");
}

/** @param {Message} message */
function bytesOf({ body, body_type }) {
  if (body === undefined) return new Uint8Array();
  if (body_type === "base64") return Uint8Array.from(atob(String(body)), (character) => character.charCodeAt(0));
  return new TextEncoder().encode(asText(body));
}

/** @param {Uint8Array} whole @param {boolean} isTruncated @returns {Body} */
function read(whole, isTruncated) {
  const bytes = whole.subarray(0, MAX_BODY_BYTES);
  const isCut = isTruncated || bytes.length < whole.length;
  try {
    // `stream` forgives a character that the cut has split.
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: isCut });
    return { bytes, text, isJson: !isCut && isJson(text), isCut };
  } catch {
    return { bytes, text: null, isJson: false, isCut };
  }
}

/**
 * Stops soon after `MAX_BODY_BYTES`. Gives null if the bytes are not of this format.
 * @param {Uint8Array} packed
 * @param {CompressionFormat} format
 * @param {boolean} isTruncated
 */
async function unpack(packed, format, isTruncated) {
  let offset = 0;
  const source = new ReadableStream({
    pull(controller) {
      if (offset < packed.length) controller.enqueue(packed.slice(offset, (offset += PACKED_CHUNK_BYTES)));
      else controller.close();
    },
  });
  const room = new Uint8Array(MAX_BODY_BYTES + 1);
  let size = 0;
  try {
    const reader = source.pipeThrough(new DecompressionStream(format)).getReader();
    while (size < room.length) {
      const { value } = await reader.read();
      if (!value) return room.subarray(0, size);
      room.set(value.subarray(0, room.length - size), size);
      size += value.length;
    }
    reader.cancel().catch(() => {});
    return room;
  } catch {
    return isTruncated && size > 0 ? room.subarray(0, size) : null;
  }
}
