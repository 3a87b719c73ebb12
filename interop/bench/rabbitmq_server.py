"""Runs the conda-forge RabbitMQ under RABBITMQ_PREFIX, on loopback only."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import HOST, free_port


@dataclass
class Server:
    port: int
    pid: int
    env: dict[str, str]

    def control(self, *arguments: str | Path) -> None:
        """Runs rabbitmqctl, which listens for Erlang's distribution too."""
        loopback = "-kernel inet_dist_use_interface {127,0,0,1}"
        env = self.env | {"RABBITMQ_CTL_ERL_ARGS": loopback}
        subprocess.run(["rabbitmqctl", *arguments], env=env, check=True)


@contextlib.contextmanager
def rabbitmq(folder: Path, settings: str = "") -> Iterator[Server]:
    """A RabbitMQ with its defaults, but for `settings`: lines of rabbitmq.conf."""
    folder.mkdir()
    port, prefix = free_port(), os.environ["RABBITMQ_PREFIX"]
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = {HOST}:{port}\ndistribution.listener.interface = {HOST}\n"
        + settings
    )
    env = os.environ | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CONDA_PREFIX": prefix,
        "HOME": str(folder),
        "ERL_EPMD_ADDRESS": HOST,
        "ERL_EPMD_PORT": str(free_port()),
        "RABBITMQ_NODENAME": "bench@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "db"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
        "RABBITMQ_PID_FILE": str(folder / "pid"),
    }
    children = [
        subprocess.Popen(
            [name], env=env, stdout=subprocess.DEVNULL, start_new_session=True
        )
        for name in ("epmd", "rabbitmq-server")
    ]
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    break
            time.sleep(0.1)
        yield Server(port, int((folder / "pid").read_text()), env)
    finally:
        for child in children:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
