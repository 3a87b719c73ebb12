"""Runs the Apache Artemis under ARTEMIS_PREFIX, on loopback only.

`artemis create` chooses the journal, times the disk and writes the settings. The server runs
without its launcher, and so without the web console.
"""

import contextlib
import os
import platform
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from bench.generator import run_load
from harness import HOST, free_port, unique

START_TIMEOUT_S = 120
CORE = "{urn:activemq:core}"
SETTINGS = {
    "journal-datasync": "true",
    "journal-sync-transactional": "true",
    "journal-sync-non-transactional": "true",
    # The node checks no rights in this benchmark either.
    "security-enabled": "false",
    # It would otherwise hold producers on a disk that is 90% full.
    "max-disk-usage": "-1",
}
# Those of the artemis.profile that `artemis create` writes, less the console's.
JVM_FLAGS = (
    "-XX:AutoBoxCacheMax=20000",
    "-XX:+UseG1GC",
    "-XX:+UseStringDeduplication",
    "-Xms512M",
    "-Xmx2G",
    "-Dlog4j2.disableJmx=true",
    "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
)


class Artemis:
    process: subprocess.Popen[bytes]  # set by start()

    def __init__(self, folder: Path) -> None:
        self.prefix = Path(os.environ["ARTEMIS_PREFIX"])
        self.folder, self.port = folder, free_port()
        self.log = folder / "output.log"
        self.settings = folder / "etc/broker.xml"
        command: list[str | Path] = [
            self.prefix / "archive/bin/artemis", "create", folder, "--silent",
            "--allow-anonymous", "--user", "bench", "--password", "bench",
            "--host", HOST, "--no-web",
        ]  # fmt: skip
        subprocess.run(
            command, check=True, stdout=subprocess.DEVNULL, timeout=START_TIMEOUT_S
        )
        configure(self.settings, self.port)
        # Without its launcher, the server would read these as its own settings.
        for file in list(folder.glob("etc/*.properties")):
            file.rename(folder / file.name)

    def start(self) -> None:
        native = self.prefix / f"archive/bin/lib/linux-{platform.machine()}"
        command: list[str | Path] = [
            "java", *JVM_FLAGS,
            f"-Djava.library.path={native}",
            f"-Dartemis.instance={self.folder}",
            f"-Dlog4j2.configurationFile={self.folder}/log4j2.properties",
            "-classpath", self.prefix / "server/*",
            "org.apache.activemq.artemis.core.server.embedded.Main", self.folder,
        ]  # fmt: skip
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            if "Server is now active" in self.log.read_text():
                return
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"Artemis did not start:\n{self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def check_durability(self) -> None:
        """Fails unless Artemis takes the load generator's messages for durable ones."""
        queue, flags = unique("q"), {"count": 100}
        run_load(self.port, self.process.pid, queue, {**flags, "only": "send"})
        self.kill()
        self.start()
        run_load(self.port, self.process.pid, queue, {**flags, "only": "receive"})

    def describe(self) -> str:
        """The version and the journal are those that the running server reports."""
        log = self.log.read_text()
        version = re.search(r"Broker version (\S+)", log)
        journal = re.search(r"Using (\w+) Journal", log)
        if not version or not journal:
            raise RuntimeError(f"Artemis logged no version or journal:\n{log[-2000:]}")
        tree = ElementTree.parse(self.settings)
        timeout = tree.findtext(f".//{CORE}journal-buffer-timeout")
        return (
            f"Artemis {version[1]}: {journal[1]} journal, buffer timeout {timeout} ns"
        )


def configure(file: Path, port: int) -> None:
    """Leaves one acceptor, for AMQP, and makes each new address an anycast queue."""
    tree = ElementTree.parse(file)
    (core,) = tree.iter(f"{CORE}core")
    for name, value in SETTINGS.items():
        put(core, name, value)
    (acceptors,) = core.iter(f"{CORE}acceptors")
    (amqp,) = acceptors[:] = acceptors.findall("*[@name='amqp']")
    options = "".join(amqp.itertext()).partition("?")[2]
    amqp.text = f"tcp://{HOST}:{port}?{options}"
    (every_address,) = core.findall(f".//{CORE}address-setting[@match='#']")
    put(every_address, "default-address-routing-type", "ANYCAST")
    put(every_address, "default-queue-routing-type", "ANYCAST")
    # Artemis finds its settings by tag names that have no prefix.
    ElementTree.register_namespace("", CORE.strip("{}"))
    tree.write(file)


def put(parent: ElementTree.Element, name: str, value: str) -> None:
    element = parent.find(CORE + name)
    if element is None:
        element = ElementTree.SubElement(parent, CORE + name)
    element.text = value


@contextlib.contextmanager
def artemis(folder: Path) -> Iterator[Artemis]:
    server = Artemis(folder)
    server.start()
    try:
        server.check_durability()
        yield server
    finally:
        server.kill()
