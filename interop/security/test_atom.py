"""What is particular to Azure's admin API: tokens for one URL, pages and host names."""

import http.client
import re

import pytest

from security_support import EVERYTHING, description, sas, user

CONFIG = user("admin", **EVERYTHING) + user("team", manage=["*.team"])


def test_a_token_may_be_signed_for_just_the_url_of_its_request(node):
    for method, path, kind, status in [
        ("PUT", "Signed", "Topic", 201),
        ("PUT", "Signed/Subscriptions/s", "Subscription", 201),
        ("GET", "Signed/Subscriptions/s/Rules/$Default", None, 200),
        ("GET", "Signed/Subscriptions/", None, 200),
        ("GET", "$Resources/topics", None, 200),
    ]:
        token = sas("admin", f"{path.lower()}?api-version=2021-05")
        answer = node.http(method, path, token, kind and description(kind))
        assert answer[0] == status and "Signed" in answer[1] and "<entry" in answer[1]
        assert node.http("GET", "other", token)[0] == 401


def test_a_forward_beyond_the_tokens_scope_needs_a_token_of_its_own(node):
    assert node.http("PUT", "end", sas("admin"), description("Queue"))[0] == 201
    body = description("Queue", "<ForwardTo>end</ForwardTo>")
    request = "PUT", "start", sas("admin", "start"), body
    assert node.http(*request)[0] == 401
    extra = {"ServiceBusSupplementaryAuthorization": sas("admin", "end")}
    assert node.http(*request, extra)[0] == 201


def test_pages_count_only_what_may_be_managed(node):
    names = [f"{n:03}.{'other' if n % 50 else 'team'}" for n in range(151)]
    for name in names:
        assert node.http("PUT", name, sas("admin"), description("Queue"))[0] == 201
    server = http.client.HTTPConnection(node.host, node.http_port)
    target = "/$Resources/queues?api-version=2021-05&$skip=1&$top=2"
    server.request("GET", target, headers={"Authorization": sas("team")})
    feed = server.getresponse().read().decode()
    assert re.findall(r">(\d+\.\w+)</title>", feed) == ["050.team", "100.team"]
    assert "$skip=3" in feed


def test_a_list_does_not_tell_whether_a_forbidden_topic_exists(node):
    assert node.http("GET", "absent/Subscriptions", sas("team"))[0] == 200
    assert node.http("GET", "absent.team/Subscriptions", sas("team"))[0] == 404


@pytest.mark.parametrize(
    ("config", "flags", "status"),
    [("", [], 403), ("", ["--allow-anonymous"], 200), (CONFIG, [], 200)],
)
def test_only_an_open_node_refuses_a_foreign_host(start_closed, config, flags, status):
    node, _ = start_closed(config, *flags)
    request = "GET", "$namespaceinfo", sas("admin"), None
    assert node.http(*request, {"Host": "site.example"})[0] == status
    assert node.http(*request, {"Host": "localhost:1"})[0] == 200
