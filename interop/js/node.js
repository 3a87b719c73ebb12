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
  /** Where it serves HTTP, if it does. */
  httpUrl;
  #folder;
  #flags = ["--listen", `${this.host}:0`];
  #http = "off";
  #process;
  #exited;

  /**
   * Starts a node that ends with the test `t`. `azureConfig` is the content of its `--azure-config` file.
   * `definitions` is that of its `--rabbitmq-definitions` file, and `config` that of its `--config` file.
   * With `tlsConfig` in the place of `config`, its port speaks TLS.
   */
  static async start(t, { azureConfig, config, definitions, tlsConfig, servesHttp = false } = {}) {
    assert.ok(process.env.AMQP10_BIN, "set AMQP10_BIN to the node's binary");
    const node = new Node();
    node.#folder = await mkdtemp(join(tmpdir(), "amqp10-"));
    if (servesHttp) node.#http = `${node.host}:0`;
    if (config) await node.#addFile("--config", "amqp10.toml", config);
    if (tlsConfig) await node.#useTls(tlsConfig);
    if (azureConfig) await node.#addFile("--azure-config", "Config.json", JSON.stringify(azureConfig));
    if (definitions) await node.#addFile("--rabbitmq-definitions", "definitions.json", JSON.stringify(definitions));
    t.after(async () => {
      await node.kill();
      await rm(node.#folder, { recursive: true });
    });
    await node.#serve();
    return node;
  }

  async crashAndRestart() {
    await this.kill();
    await this.#serve();
  }

  /** One of the files that certificates.sh lists. */
  readPem(name) {
    return readFile(join(this.#folder, name));
  }

  async #useTls(config) {
    await promisify(execFile)(MAKE_CERTIFICATES, [this.#folder]);
    const listener = `
      [[listener]]
      address = "${this.host}:0"
      tls = { certificate = "node.pem", key = "node.key", client_ca = "ca.pem" }`;
    this.#flags = [];
    await this.#addFile("--config", "amqp10.toml", config + listener);
  }

  async #addFile(flag, name, content) {
    const file = join(this.#folder, name);
    await writeFile(file, content);
    this.#flags.push(flag, file);
  }

  async #serve() {
    const data = join(this.#folder, "data");
    const flags = ["--data-dir", data, "--http", this.#http, ...this.#flags];
    this.#process = spawn(process.env.AMQP10_BIN, ["serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
    this.#exited = once(this.#process, "close");
    this.port = await new Promise((resolve, reject) => {
      let log = "";
      this.#process.stderr.on("data", (text) => {
        log += text;
        this.httpUrl = /listening on (http:\S+)\s/.exec(log)?.[1];
        const listening = /listening on amqps?:\/\/127\.0\.0\.1:(\d+)\D/.exec(log);
        if (listening) resolve(Number(listening[1]));
      });
      this.#exited.then(() => reject(new Error(`the node did not start:\n${log}`)), reject);
    });
  }

  /** SIGKILL: the node gets no chance to tidy up. */
  async kill() {
    this.#process.kill("SIGKILL");
    await this.#exited;
  }
}
