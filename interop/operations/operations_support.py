"""The HTTP API and the commands of a node under test."""

import base64
import json
import os
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import namedtuple

Reply = namedtuple("Reply", "status body headers")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def path_of(collection, name, *rest):
    return "/".join(
        ["", collection, urllib.parse.quote(name, safe=""), *map(str, rest)]
    )


class Api:
    """`get`, `put`, `post`, `patch` and `delete` give the body, and insist on success."""

    def __init__(self, node, user=None, password=None, headers=()):
        self.base = f"http://{node.host}:{node.http_port}"
        self.headers = dict(headers)
        if user:
            login = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.headers["Authorization"] = f"Basic {login}"

    def fetch(self, method, path, body=None, headers=()):
        """For any path of the port. A JSON body comes decoded."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        request = urllib.request.Request(
            self.base + path, body, {**self.headers, **dict(headers)}, method=method
        )
        try:
            response = OPENER.open(request, timeout=40)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            content = response.read()
        if response.headers.get_content_type() == "application/json":
            content = json.loads(content)
        return Reply(response.status, content, response.headers)

    def request(self, method, path, body=None, **query):
        suffix = f"?{urllib.parse.urlencode(query)}" if query else ""
        return self.fetch(method, f"/api/v1{path}{suffix}", body)

    def __getattr__(self, method):
        def call(path, body=None, **query):
            reply = self.request(method.upper(), path, body, **query)
            assert reply.status < 300, reply
            return reply.body

        return call

    def refusal(self, method, path, body=None, **query):
        """The status and the cause of a request that must fail."""
        reply = self.request(method, path, body, **query)
        assert reply.status >= 400, reply
        return reply.status, reply.body["error"]

    def all(self, path, **query):
        """Every item of a list."""
        page = self.get(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, **{**query, "after": page["next"]})
            items += page["items"]
        return items

    def bodies(self, path, **query):
        return [
            it["message"].get("body") for it in self.all(f"{path}/messages", **query)
        ]


def run(node, *words, stdin=None, check=True, env=()):
    """Runs an `amqp10` command against the node."""
    variables = {
        **os.environ,
        "AMQP10_URL": node.url,
        "AMQP10_API": f"http://{node.host}:{node.http_port}",
        **dict(env),
    }
    command = [os.environ["AMQP10_BIN"], *map(str, words)]
    done = subprocess.run(
        command,
        input=stdin or "",
        env=variables,
        capture_output=True,
        text=True,
        timeout=50,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def eventually(look, what, seconds=20):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result
