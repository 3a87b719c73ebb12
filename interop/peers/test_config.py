"""A mistake about peers is named with its file, line and cause."""

import pytest

from security_support import amqp10
from tls_node import make_certificates

BARE = '[[peer]]\nname = "hq"\n'
CLEAR = BARE + 'url = "amqp://127.0.0.1:1"\n'
TLS = BARE + 'url = "amqps://127.0.0.1:1"\n'
PUSH = '{ from = "a", to = "b" }'
# The last line of each is the one at fault.
MISTAKES = [
    ("[[peer]]", "`name`"),
    (BARE + BARE.strip(), "declared twice"),
    (BARE + 'pasword = "hunter2"', "did you mean `password`"),
    (BARE + 'url = "http://127.0.0.1"', "scheme"),
    (BARE + 'url = "amqp://ann:hunter2@127.0.0.1:0"', "port"),
    (BARE + 'url = "amqp://ann:hunter2%@127.0.0.1"', "%25"),
    (BARE + 'url = { a = "hunter2" }', "expected a URL"),
    (BARE + "url = []", "the list is empty"),
    (BARE + 'user = "a"\nurl = "amqp://b:hunter2@127.0.0.1"', "so does `user`"),
    (BARE + 'password = "hunter2"\nurl = "amqp://127.0.0.1"', "needs a user"),
    (BARE + 'password = "hunter2"', "no effect without `url`"),
    (BARE + 'expose = ["*"]', "no effect without `url`"),
    (CLEAR + 'sas_key = "hunter2"', "needs `user`"),
    (CLEAR + 'user = "a"\nsas_token = "hunter2"', "`sas_token` alone"),
    (CLEAR + 'user = "a"\npassword = "hunter2"\nsas_key = "hunter2"', "give `user`"),
    (CLEAR + 'user = "a"\npassword = { file = "absent" }', "absent"),
    (CLEAR + 'tls = { ca = "ca.pem" }', "does not ask for TLS"),
    (CLEAR + "tls = {}", "does not ask for TLS"),
    (TLS + 'tls = { ca = "absent.pem" }', "absent.pem"),
    (TLS + 'tls = { ca = "node.key" }', "holds none"),
    (TLS + 'tls = { certificate = "client.pem" }', "go together"),
    (
        TLS + 'tls = { ca = "ca.pem", certificate = "client.pem", key = "node.key" }',
        "node.key",
    ),
    (CLEAR + 'push = [{ from = "a" }]', "`to`"),
    (CLEAR + 'pull = [{ from = "", to = "b" }]', "1 to 1024 bytes"),
    (CLEAR + 'push = [{ from = "a", too = "b" }]', "unknown key `too`"),
    (CLEAR + f"push = [{PUSH}, {PUSH}]", "declared twice"),
    (CLEAR + f'push = [{PUSH}, {{ from = "a", to = "c" }}]', "moved twice"),
    (BARE + f'push = [{PUSH}]\n[[peer]]\nname = "b"\npush = [{PUSH}]', "moved twice"),
    (CLEAR + f'push = [{PUSH}]\npull = [{{ from = "b", to = "a" }}]', "for ever"),
    (CLEAR + 'route = "hq.*"', "list"),
    ('[[direct]]\nname = "a"\n' + CLEAR + f"push = [{PUSH}]", "stores nothing"),
    ('[[queue]]\nname = "a"\n[[direct]]\nname = "a"', "a queue, topic or stream too"),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("config")) / "amqp10.toml"


@pytest.mark.parametrize("text, cause", MISTAKES, ids=[it for _, it in MISTAKES])
def test_a_mistake_is_named(path, text, cause):
    path.write_text(text)
    done = amqp10("config", "check", path)
    assert done.returncode != 0
    assert f"{path}:{len(text.splitlines())}: " in done.stderr
    assert cause in done.stderr and "hunter2" not in done.stderr


def test_every_key_together_is_taken(path):
    path.write_text(f"""name = "shop"
        {BARE}url = ["amqps://127.0.0.1:1", "wss://127.0.0.1:2/amqp"]
        user = "shop"
        password = "hunter2"
        virtual_host = "eu"
        tls = {{ ca = "ca.pem", certificate = "client.pem", key = "client.key" }}
        push = [{PUSH}]
        pull = [{PUSH}]
        route = ["hq.*"]
        expose = ["shop.*"]
    """)
    done = amqp10("config", "check", path)
    assert done.returncode == 0, done.stderr
