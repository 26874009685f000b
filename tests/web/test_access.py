"""Who may read, and who may act."""

import stat

import pytest

from sentinel.storage.folder import DiskTrouble, StateError
from sentinel.web import server
from sentinel.web.access import ADDRESS, TOKEN, read_address, read_token
from tests.support.stage import Stage, faulty_fleet
from tests.support.traffic import LIAR

READS = [
    "/api/v1/status",
    "/api/v1/sources",
    f"/api/v1/source?source={LIAR}",
    "/api/v1/fleet?fleet=temperature",
]
VERBS = ["quarantine", "release", "relearn", "forget"]
ORDER = {"verb": "release", "source": LIAR}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("state")) as running:
        yield running.feed(faulty_fleet())
        assert running.orders == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost:8470", "LOCALHOST", "[::1]:8470"])
def test_reads_on_loopback_need_no_token(stage, host):
    assert {stage.ask(path, headers={"Host": host})[0] for path in ["/", "/metrics", *READS]} == {200}


@pytest.mark.parametrize("verb", ["mute", *VERBS])
def test_every_action_needs_the_token_on_loopback_too(stage, verb):
    wrong = ["", "Bearer", "Bearer ", f"Bearer {stage.token[:-1]}", f"Basic {stage.token}", "Bearer \xe9"]
    for headers in [{}, {"Cookie": f"token={stage.token}"}, *({"Authorization": each} for each in wrong)]:
        status, answer, _ = stage.ask(f"/api/v1/actions?token={stage.token}", ORDER | {"verb": verb}, headers)
        assert (status, answer["WWW-Authenticate"][:6]) == (401, "Bearer")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8470"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"X-Forwarded-For": "192.0.2.7"},
    ],
)
def test_a_rebound_name_or_a_proxy_reads_nothing_without_the_token(stage, headers):
    for path in ["/", "/metrics", *READS]:
        status, _, text = stage.ask(path, headers=headers)
        assert (status, LIAR in text, stage.token in text) == (401, False, False)
        assert stage.ask(path, headers=headers | stage.bearer)[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_page_is_refused_even_with_the_token(stage, headers):
    answers = [stage.ask(path, headers=headers | stage.bearer) for path in ["/metrics", *READS]]
    answers += [
        stage.ask("/api/v1/actions", ORDER, headers | stage.bearer, verb) for verb in ("POST", "OPTIONS")
    ]
    assert {status for status, _, _ in answers} == {403}
    assert not any(name.startswith("Access-Control") for _, sent, _ in answers for name in sent)
    # A link in an alert still opens the page.
    assert stage.ask("/", headers=headers)[0] == 200


def test_beyond_loopback_only_metrics_and_health_are_open(tmp_path, monkeypatch):
    # The rules for any other address, on a socket that stays on loopback.
    monkeypatch.setattr(server, "is_loopback", lambda _: False)
    with Stage(tmp_path) as stage:
        stage.feed(faulty_fleet())
        assert {stage.ask(path)[0] for path in ("/metrics", "/-/healthy", "/-/ready")} == {200}
        assert {stage.ask(path)[0] for path in ["/", "/anything", "/metrics/../api/v1/status", *READS]} == {
            401
        }
        assert {stage.ask(path, headers=stage.bearer)[0] for path in ["/", *READS]} == {200}


def test_the_page_may_run_only_its_own_script_and_be_framed_by_nobody(stage):
    _, headers, _ = stage.ask("/")
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    for path in ("/", "/nothing", *READS):
        assert stage.ask(path)[1]["X-Content-Type-Options"] == "nosniff"


def test_the_token_is_private_and_lasts_across_restarts(tmp_path):
    with Stage(tmp_path) as first:
        assert stat.S_IMODE((tmp_path / TOKEN).stat().st_mode) == 0o600
        assert read_address(tmp_path) == first.url
    with Stage(tmp_path) as second, Stage(tmp_path / "other") as other:
        assert first.token == second.token != other.token


def test_a_dead_daemons_address_is_never_used(tmp_path, stage):
    """Its port may by now be another program's, which must not be sent the token."""
    (tmp_path / ADDRESS).write_text(stage.url)
    assert read_address(tmp_path) is None


@pytest.mark.parametrize("text", ["{}", "{}\n", "\ufeff{}\r\n", "  {} \n\n"])
def test_a_token_of_ones_own_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / TOKEN).write_bytes(text.format("a-token-of-my-own").encode())
    assert read_token(tmp_path) == "a-token-of-my-own"


@pytest.mark.parametrize("data", [b"short", b"two words that are long enough", ("a" * 20).encode("utf-16")])
def test_a_weak_or_garbled_token_is_refused(tmp_path, data):
    (tmp_path / TOKEN).write_bytes(data)
    with pytest.raises(StateError, match="16 to 512 ASCII"):
        read_token(tmp_path)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"verb": "release", "source": "\xff"}', 400),
        (b"[" * 60_000, 400),
        (b" " * 70_000, 413),
        (ORDER | {"verb": "delete"}, 400),
        (ORDER | {"flete": "temperature"}, 400),
        (ORDER | {"verb": "mute"}, 400),
        (ORDER | {"verb": "mute", "seconds": -1}, 400),
        (ORDER | {"verb": "mute", "seconds": 1e30}, 400),
        (ORDER | {"source": "nobody"}, 404),
        (ORDER | {"fleet": "humidity"}, 404),
        (ORDER | {"stream": "items"}, 404),
    ],
    ids=range(12),
)
def test_a_bad_order_is_refused_and_never_journaled(stage, body, status):
    assert stage.ask("/api/v1/actions", body, stage.bearer)[0] == status
    assert stage.orders == []


def test_an_order_that_cannot_be_journaled_says_so(stage, monkeypatch):
    monkeypatch.setattr(stage, "trouble", DiskTrouble("the disk is full"))
    assert stage.order("release", LIAR) == (503, {"error": "nothing was done: the disk is full"})
    assert "action" not in [event["kind"] for event in stage.read("source", source=LIAR)["events"]]


def test_a_worker_passes_on_an_order_for_a_source_that_it_does_not_hold(tmp_path):
    with Stage(tmp_path) as worker:
        worker.extra = {"cluster": []}
        assert worker.order("release", "elsewhere")[0] == 200
        assert [order.source for order in worker.orders] == ["elsewhere"]
        worker.trouble = LookupError("no owner knows it")
        assert worker.order("release", "nowhere")[0] == 404
