// One `amqp10 serve` process with its own port and data directory. AMQP10_BIN names the binary.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const MAKE_CERTIFICATES = fileURLToPath(new URL("../certificates.sh", import.meta.url));

export class Node {
  host = "127.0.0.1";
  /** The node picks it, so a restart changes it. */
  port;
  #folder;
  #flags = ["--listen", `${this.host}:0`];
  #process;
  #exited;

  /**
   * Starts a node that ends with the test `t`. `azureConfig` is the content of its `--azure-config` file.
   * With `tlsConfig`, which opens its `--config` file, its port speaks TLS.
   */
  static async start(t, { azureConfig, tlsConfig } = {}) {
    assert.ok(process.env.AMQP10_BIN, "set AMQP10_BIN to the node's binary");
    const node = new Node();
    node.#folder = await mkdtemp(join(tmpdir(), "amqp10-"));
    if (tlsConfig) await node.#useTls(tlsConfig);
    if (azureConfig) {
      const file = join(node.#folder, "Config.json");
      await writeFile(file, JSON.stringify(azureConfig));
      node.#flags.push("--azure-config", file);
    }
    t.after(async () => {
      await node.#kill();
      await rm(node.#folder, { recursive: true });
    });
    await node.#serve();
    return node;
  }

  async crashAndRestart() {
    await this.#kill();
    await this.#serve();
  }

  /** One of the files that certificates.sh lists. */
  readPem(name) {
    return readFile(join(this.#folder, name));
  }

  async #useTls(config) {
    await promisify(execFile)(MAKE_CERTIFICATES, [this.#folder]);
    const file = join(this.#folder, "amqp10.toml");
    const listener = `
      [[listener]]
      address = "${this.host}:0"
      tls = { certificate = "node.pem", key = "node.key", client_ca = "ca.pem" }`;
    await writeFile(file, config + listener);
    this.#flags = ["--config", file];
  }

  async #serve() {
    const data = join(this.#folder, "data");
    const flags = ["--data-dir", data, "--http", "off", ...this.#flags];
    this.#process = spawn(process.env.AMQP10_BIN, ["serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
    this.#exited = once(this.#process, "close");
    this.port = await new Promise((resolve, reject) => {
      let log = "";
      this.#process.stderr.on("data", (text) => {
        log += text;
        const listening = /listening.*127\.0\.0\.1:(\d+)\D/.exec(log);
        if (listening) resolve(Number(listening[1]));
      });
      this.#exited.then(() => reject(new Error(`the node did not start:\n${log}`)), reject);
    });
  }

  /** SIGKILL: the node gets no chance to tidy up. */
  async #kill() {
    this.#process.kill("SIGKILL");
    await this.#exited;
  }
}
