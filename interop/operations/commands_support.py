"""The operator's commands, run as a script would and as a person at a terminal would."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios

from proton import Condition, Delivery

from clients import settle
from operations_support import run


def table(text):
    """The rows of a printed table, as dictionaries."""
    headings, *rows = (re.split(r" {2,}", line.strip()) for line in text.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def fields(text):
    """The names and values that `show` and `get` print."""
    pairs = (re.split(r" {2,}", line.strip(), maxsplit=1) for line in text.splitlines())
    return dict(pair for pair in pairs if len(pair) == 2)


def reject(consumer, count):
    for received in consumer.expect(count):
        settle(
            received,
            Delivery.REJECTED,
            condition=Condition("app:bad", "no such customer"),
        )
    consumer.close()


class Commands:
    def __init__(self, node, **variables):
        self.node = node
        self.variables = variables

    def __call__(self, *words, stdin=None):
        return run(self.node, *words, stdin=stdin, env=self.variables).stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def table(self, *words):
        return table(self(*words))

    def bodies(self, kind, name, *flags):
        messages = self.json(kind, "peek", name, "--all", *flags)
        return [it["message"].get("body") for it in messages]

    def error(self, *words, code=1):
        done = run(self.node, *words, check=False, env=self.variables)
        assert (done.returncode, done.stdout) == (code, ""), done
        return done.stderr

    def spawn(self, *words, **streams):
        api = f"http://{self.node.host}:{self.node.http_port}"
        variables = {**os.environ, "TERM": "xterm", "AMQP10_API": api, **self.variables}
        command = [os.environ["AMQP10_BIN"], *map(str, words)]
        return subprocess.Popen(command, env=variables, **streams)

    def bytes(self, *words):
        with self.spawn(*words, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
        assert process.returncode == 0
        return output

    def at_terminal(self, *words, typed=""):
        """The exit code, and all that the terminal was sent."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        os.write(ours, typed.encode())
        shown = b""
        with self.spawn(*words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            # Linux ends a terminal's output with EIO.
            with contextlib.suppress(OSError):
                while piece := os.read(ours, 65536):
                    shown += piece
        os.close(ours)
        return process.returncode, shown.decode()
