"""Runs the conda-forge RabbitMQ under RABBITMQ_PREFIX, on loopback only."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import HOST, free_port

START_TIMEOUT_S = 90


@dataclass
class Server:
    port: int
    pid: int
    env: dict[str, str]

    @property
    def name(self) -> str:
        return self.env["RABBITMQ_NODENAME"]

    def control(self, *arguments: str | Path, tool: str = "rabbitmqctl") -> bytes:
        """Runs one of RabbitMQ's tools, which listen for Erlang's distribution too."""
        loopback = "-kernel inet_dist_use_interface {127,0,0,1}"
        env = self.env | {"RABBITMQ_CTL_ERL_ARGS": loopback}
        return subprocess.check_output([tool, *arguments], env=env)

    def quorum_roles(self, queue: str) -> dict[str, str]:
        """The Raft state of each voting member of a quorum queue, by its node's name."""
        arguments = ("quorum_status", queue, "--formatter", "json")
        rows = json.loads(self.control(*arguments, tool="rabbitmq-queues"))
        return {
            row["Node Name"]: row["Raft State"]
            for row in rows
            if row["Membership"] == "voter"
        }


@contextlib.contextmanager
def rabbitmq(folder: Path, settings: str = "") -> Iterator[Server]:
    """A RabbitMQ with its defaults, but for `settings`: lines of rabbitmq.conf."""
    with rabbitmq_cluster(folder, 1, settings) as (server,):
        yield server


@contextlib.contextmanager
def rabbitmq_cluster(
    folder: Path, size: int, settings: str = ""
) -> Iterator[list[Server]]:
    """The members share a port mapper and a cookie, which no other Erlang node has."""
    folder.mkdir()
    cookie, prefix = folder / ".erlang.cookie", os.environ["RABBITMQ_PREFIX"]
    cookie.touch(0o600)
    cookie.write_text(secrets.token_hex())
    shared = os.environ | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CONDA_PREFIX": prefix,
        "HOME": str(folder),
        "ERL_EPMD_ADDRESS": HOST,
        "ERL_EPMD_PORT": str(free_port()),
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(running("epmd", shared))
        starting = []
        for number in range(size):
            port = free_port()
            env = shared | configure(folder / f"bench{number}", port, settings)
            stack.enter_context(running("rabbitmq-server", env))
            starting.append((port, env))
        first, *others = servers = [started(port, env) for port, env in starting]
        for server in others:
            server.control("join_cluster", first.name)
        yield servers


def configure(folder: Path, port: int, settings: str) -> dict[str, str]:
    """Writes one member's files, and gives the variables that name them."""
    folder.mkdir()
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = {HOST}:{port}\ndistribution.listener.interface = {HOST}\n"
        + settings
    )
    return {
        "RABBITMQ_NODENAME": f"{folder.name}@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "db"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
        "RABBITMQ_PID_FILE": str(folder / "pid"),
    }


@contextlib.contextmanager
def running(program: str, env: dict[str, str]) -> Iterator[None]:
    child = subprocess.Popen(
        [program], env=env, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def started(port: int, env: dict[str, str]) -> Server:
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                pid = int(Path(env["RABBITMQ_PID_FILE"]).read_text())
                return Server(port, pid, env)
        time.sleep(0.1)
    raise RuntimeError(f"RabbitMQ did not start within {START_TIMEOUT_S} s")
