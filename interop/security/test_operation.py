"""What an operator does: check a file, start, reload, and read the log."""

import re

import pytest

from features import take_all
from raw_peer import Composite, message
from security_support import (
    AUTH,
    EVERYTHING,
    OAUTH,
    Denied,
    Issuer,
    Peer,
    amqp10,
    deliver,
    password,
    plain,
    sas,
    user,
    wait_until_denied,
)

ADMIN = user("admin", **EVERYTHING)


def test_a_reload_ends_just_the_links_whose_rights_it_withdraws(start_closed):
    before = user("app", send=["kept", "lost"], receive=["lost"]) + user(
        "leaver", send=["*"]
    )
    node, client = start_closed(ADMIN + before)
    app, leaver = Peer.log_in(client, "app"), Peer.log_in(client, "leaver")
    kept, relay = app.sender("kept"), app.sender(None)
    deliver(relay, message(b"held", to="lost"))
    signed = Peer.with_token(client, sas("app"))
    lost = [app.receiver("lost"), app.sender("lost"), signed.sender("lost")]
    lost.append(leaver.sender("kept"))
    lost[0].flow(1)
    lost[0].take_one()

    node.reload(
        ADMIN + user("app", send=["kept", "new"]) + user("joiner", send=["new"])
    )
    for link in lost:
        wait_until_denied(link)
    with pytest.raises(Denied):
        deliver(relay, message(b"late", to="lost"))
    kept.put(message(b"still allowed"))
    app.send("new")
    Peer.log_in(client, "joiner").send("new")
    assert plain(client.socket(), "leaver", password("leaver")) == AUTH
    assert take_all(Peer.log_in(client, "admin").receiver("lost")) == [b"held"]


def test_a_reload_with_new_keys_ends_what_the_old_ones_signed(
    start_closed, tmp_path, issuer
):
    (tmp_path / "key.pem").write_bytes(issuer.public_key)
    node, client = start_closed(OAUTH + ADMIN)
    signed = Peer.with_token(client, sas("admin")).sender("q")
    issued = Peer.log_in(client, "", issuer.token("send:q")).sender("q")
    successor = Issuer(tmp_path)
    (tmp_path / "key.pem").write_bytes(successor.public_key)
    node.reload(OAUTH + user("admin", sas_key="new", password="new", **EVERYTHING))
    wait_until_denied(signed)
    wait_until_denied(issued)
    assert plain(client.socket(), "admin", password("admin")) == AUTH
    Peer.log_in(client, "admin", "new").send("q")
    Peer.with_token(client, sas("admin", key="new")).send("q")
    Peer.log_in(client, "", successor.token("send:q")).send("q")


def test_a_bad_file_leaves_the_old_settings_in_force(start_closed):
    node, client = start_closed(ADMIN)
    link = Peer.log_in(client, "admin").sender("q")
    news = node.reload(user("joiner") + user("admin", sned=["q"]), "sned")
    assert "amqp10.toml:9" in news
    link.put(message(b"still allowed"))
    Peer.log_in(client, "admin").send("q")
    assert plain(client.socket(), "joiner", password("joiner")) == AUTH


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (user("app", sned=["q"]), "did you mean `send`"),
        (user("app") + user("app"), "app"),
        (user("app", password_hash="s3cret"), "password"),
        (user("app", password=None, password_hash="s3cret"), "password_hash"),
        ('[[user]]\nname = "a"\npassword = { file = "absent.txt" }', "absent.txt"),
        (
            '[[user]]\nname = "a"\npassword = { env = "ABSENT_VARIABLE" }',
            "ABSENT_VARIABLE",
        ),
        ('[[user]]\nname = "a"\npassword = ["s3cret"]', "password"),
        ('[[user]]\nname = "a"\npassword = s3cret', "amqp10.toml:3"),
        ('[[user]]\nname = "a"\npassword = "s3cret', "amqp10.toml:3"),
        (OAUTH, "key.pem"),
        ("[limits]\nlinks = -1", "links"),
    ],
)
def test_config_check_names_the_mistake_and_no_secret(tmp_path, config, cause):
    path = tmp_path / "amqp10.toml"
    path.write_text(config)
    result = amqp10("config", "check", path)
    assert result.returncode == 1
    assert re.search(r"amqp10\.toml:\d+", result.stderr) and cause in result.stderr
    assert not re.search("s3cret|password-of|sas-key-of", result.stdout + result.stderr)


def test_config_check_passes_a_good_file(tmp_path):
    path = tmp_path / "amqp10.toml"
    path.write_text(ADMIN)
    assert amqp10("config", "check", path).returncode == 0


@pytest.mark.parametrize("exposed", ["--listen", "--http"])
def test_with_no_users_the_node_refuses_to_listen_beyond_loopback(tmp_path, exposed):
    """The address is reserved for documentation, so nothing could be bound to it."""
    flags = {"--listen": "127.0.0.1:0", "--http": "off"} | {exposed: "192.0.2.1:5672"}
    result = amqp10("serve", "--data-dir", tmp_path, *sum(flags.items(), ()))
    assert result.returncode == 1
    for words in ("192.0.2.1:5672", "[[user]]", "--allow-anonymous"):
        assert words in result.stderr


def test_secrets_come_from_files_and_variables_and_reach_no_log_or_reply(
    start_closed, tmp_path, monkeypatch, issuer
):
    (tmp_path / "key.pem").write_bytes(issuer.public_key)
    (tmp_path / "password.txt").write_text("s3cret-in-a-file\n")
    monkeypatch.setenv("APP_KEY", "s3cret-in-a-variable")
    config = OAUTH + user("app", password=None, sas_key=None, **EVERYTHING)
    config += 'password = { file = "password.txt" }\nsas_key = { env = "APP_KEY" }\n'
    node, client = start_closed(config, "--log", "trace")
    good = [sas("app", key="s3cret-in-a-variable"), issuer.token("send:q")]
    bad = [sas("app", key="wrong"), issuer.token("send:q", exp=1)]
    Peer.log_in(client, "app", "s3cret-in-a-file").send("q")
    assert plain(client.socket(), "app", "s3cret-mistyped") == AUTH
    told = ""
    for token in good:
        Peer.with_token(client, token).send("q")
        told += node.http("GET", "q", token)[1]
    for token in bad:
        with pytest.raises(Denied) as refusal:
            Peer.with_token(client, token)
        assert plain(client.socket(), "app", token) == AUTH
        told += str(refusal.value) + node.http("GET", "q", token)[1]
    told += node.reload(config) + node.log.read_text()
    signatures = [
        re.search(r"(?:sig=|\.)([\w%-]{40,})(?:&|$)", it)[1] for it in good + bad
    ]
    for secret in ["s3cret", *signatures]:
        assert secret not in told


def test_text_from_a_peer_cannot_forge_a_log_line(start_closed, tmp_path, issuer):
    (tmp_path / "key.pem").write_bytes(issuer.public_key)
    config = OAUTH + user("app", send=["q"], receive=["q"])
    node, client = start_closed(config, "--log", "trace")
    text = "x\nFORGED\rFORGED\u2028FORGED\x1b[2J"
    error = Composite("error", condition="a\nFORGED", description=text)
    assert plain(client.socket(), text, "wrong") == AUTH
    odd = client.socket()
    odd.mechanisms()
    odd.send(Composite("sasl-init", mechanism="a\nFORGED"))
    odd.wait_eof()
    peer = Peer.log_in(client, "app", container_id=text, hostname=text)
    peer.session.receiver(text, name=text)
    peer.receiver("q", {"name": text + "2"}, filter={text: text}).detach(error=error)
    for attempt in (
        lambda: Peer.log_in(client, "app", hostname=f"vhost:{text}"),
        lambda: Peer.log_in(client, "", issuer.token("send:q", sub=text)).send("r"),
        lambda: Peer.with_token(client, sas(text), text),
        lambda: peer.send("q", user_id=text.encode()),
    ):
        with pytest.raises(Denied):
            attempt()
    node.http("GET", text, sas("app"))
    peer.session.end(error)
    peer.connection.close(error)
    node.process.terminate()
    node.process.wait()

    log = node.log.read_bytes().decode()
    assert "FORGED" in log and "\x1b" not in log
    assert [
        it for it in log.splitlines() if not re.match(r"\d{4}-\d\d-\d\dT", it)
    ] == []
