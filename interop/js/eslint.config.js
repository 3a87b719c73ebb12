// Paths are relative to the checkout's root, where `make lint-js` runs ESLint.

import js from "@eslint/js";
import globals from "globals";

/** Every way from a string to markup. */
const MARKUP = `innerHTML outerHTML insertAdjacentHTML setHTML setHTMLUnsafe parseHTMLUnsafe createContextualFragment
  DOMParser srcdoc write writeln execCommand`;
const markup = `/^(${MARKUP.split(/\s+/).join("|")})$/`;

export default [
  js.configs.recommended,
  { files: ["interop/js/**/*.js"], languageOptions: { globals: globals.node } },
  // These tests hand functions to the browser.
  { files: ["interop/js/console/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["node/src/admin/console/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "max-len": ["error", 120],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: `Identifier[name=${markup}], Literal[value=${markup}]`,
          message: "Names and bodies must stay text: build elements with dom.js.",
        },
      ],
    },
  },
];
