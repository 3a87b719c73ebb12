// One `amqp10 serve` process with its own port and data directory. AMQP10_BIN names the binary.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

export class Node {
  host = "127.0.0.1";
  /** The node picks it, so a restart changes it. */
  port;
  #folder;
  #flags = [];
  #process;
  #exited;

  /** Starts a node that ends with the test `t`. `azureConfig` is the content of its `--azure-config` file. */
  static async start(t, { azureConfig } = {}) {
    assert.ok(process.env.AMQP10_BIN, "set AMQP10_BIN to the node's binary");
    const node = new Node();
    node.#folder = await mkdtemp(join(tmpdir(), "amqp10-"));
    if (azureConfig) {
      const file = join(node.#folder, "Config.json");
      await writeFile(file, JSON.stringify(azureConfig));
      node.#flags = ["--azure-config", file];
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

  async #serve() {
    const data = join(this.#folder, "data");
    const flags = ["--data-dir", data, "--listen", `${this.host}:0`, "--http", "off", ...this.#flags];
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
