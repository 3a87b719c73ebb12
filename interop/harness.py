"""Starts, stops and addresses the broker under test.

AMQP10_BIN names the node's binary. RABBITMQ_PORT instead names a RabbitMQ 4
already listening on loopback, which checks the checks themselves.
"""

import os
import socket
import subprocess
import time
import uuid
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
START_TIMEOUT_S = 20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def unique(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


class Node:
    """One `amqp10 serve` process with its own ports and data directory."""

    is_peer = False
    host = HOST
    process: subprocess.Popen[bytes]  # set by start()

    def __init__(self, folder: str | Path, *flags: object) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.flags = [str(flag) for flag in flags]
        self.port = free_port()
        self.http_port = free_port()
        self.url = f"amqp://{HOST}:{self.port}"
        self.data = self.folder / "data"
        self.log = self.folder / "node.log"

    def start(self) -> Self:
        command = [
            os.environ["AMQP10_BIN"], "serve",
            "--data-dir", str(self.data),
            "--listen", f"{HOST}:{self.port}",
            "--http", f"{HOST}:{self.http_port}",
            *self.flags,
        ]  # fmt: skip
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection((HOST, self.port), timeout=1).close()
                return self
            except OSError:
                time.sleep(0.005)
        self.kill()
        raise RuntimeError(f"the node did not start:\n{self.log.read_text()[-2000:]}")

    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        """SIGKILL: the node gets no chance to tidy up."""
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self) -> None:
        self.kill()
        self.start()

    def queue(self) -> str:
        """The address of a new, empty, durable queue; the first attach creates it."""
        return unique("q")


class RabbitPeer:
    """A running RabbitMQ 4, where a queue must be declared before use."""

    is_peer = True
    host = HOST

    def __init__(self, port: int) -> None:
        self.port = port
        self.url = f"amqp://{HOST}:{port}"

    def alive(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def queue(self) -> str:
        from rabbitmq_admin import declare_queue

        name = unique("q")
        declare_queue(self.url, name, os.environ.get("RABBITMQ_QUEUE_TYPE", "quorum"))
        return f"/queues/{name}"
