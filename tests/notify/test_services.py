"""`sentinel notify`, the settings behind it, and what reaches real HTTP and SMTP servers."""

import io
import logging
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from sentinel.cli import main
from sentinel.config.notify import NotifySettings
from sentinel.notify.services import services_of
from sentinel.notify.text import plain
from sentinel.notify.wording import Notification
from tests.support.inboxes import SECRET, Mailbox, Webhook


def run(*arguments, **environment):
    return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)


def test_the_test_reaches_every_service_and_says_so():
    with Webhook() as first, Webhook() as second, Mailbox() as mail:
        result = run("notify", "--test", *(f"--notify={each.url}" for each in (first, mail, second, first)))
    assert (result.exit_code, result.output) == (0, "json: sent\nemail: sent\njson-2: sent\n")
    assert (
        first.titles == second.titles == [each["Subject"] for each in mail.received] == ["Sentinel: a test"]
    )
    assert "http://127.0.0.1:8470/" in mail.received[0].get_content()


@pytest.mark.parametrize("way", ["flag", "variable", "table", "top", "file beside the config"])
def test_urls_can_stay_off_the_command_line(tmp_path, way):
    config, urls = tmp_path / "sentinel.toml", tmp_path / "urls.txt"
    with Webhook() as hook:
        urls.write_bytes(f"\ufeff# The phone\r\n\r\n  {hook.url}  # mine \r\n".encode())
        texts = {
            "table": f'[notify]\nurls = "{hook.url}"',
            "top": f'notify = ["{hook.url}"]',
            "file beside the config": '[notify]\nurls_file = "urls.txt"',
        }
        config.write_text(texts.get(way, ""))
        flags = ["--notify-file", urls] * (way == "flag")
        environment = {"SENTINEL_NOTIFY": hook.url} if way == "variable" else {}
        assert "json: set" in run("notify", config, *flags, **environment).output
        assert not hook.received
        assert run("notify", config, "--test", *flags, **environment).output == "json: sent\n"
    assert len(hook.received) == 1


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "password or token"), (404, "refused the message"), (429, "rate"), (503, "error of its own")],
)
def test_a_failure_names_its_cause_and_no_part_of_the_url(status, cause, monkeypatch):
    # pytest's own handler also listens on loggers that keep their lines from the root.
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(logged := io.StringIO())])
    with Webhook(status) as failing, Webhook() as sound:
        result = run("notify", "--test", "--notify", failing.url, "--notify", sound.url)
    assert (result.exit_code, len(sound.received)) == (1, 1)
    assert cause in result.output
    assert SECRET not in result.output + logged.getvalue()


@pytest.mark.parametrize("between", [",", ", ", " "])
def test_two_urls_in_one_text_are_two_services(between):
    with Webhook() as first, Webhook() as second:
        assert run("notify", "--test", "--notify", between.join((first.url, second.url))).exit_code == 0
    assert len(first.received) == len(second.received) == 1


def test_a_service_that_is_slower_than_apprise_expects_has_not_failed(monkeypatch):
    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.01)
    with Webhook() as hook:
        [service] = services_of(NotifySettings((hook.url,)))
        hook.awake.clear()
        threading.Timer(0.3, hook.awake.set).start()
        assert service.send(Notification("a", "b")).sent


def test_a_server_that_has_stopped_is_named_as_unreachable():
    with Webhook() as hook, Mailbox() as mail:
        pass
    result = run("notify", "--test", "--notify", hook.url, "--notify", mail.url)
    assert result.output.count("nothing can be reached") == 2


def test_a_message_that_one_recipient_took_is_not_to_be_sent_again():
    with Mailbox() as mail:
        urls = mail.url_for("owner@home.test,nobody@home.test"), mail.url_for("nobody@home.test")
        partly, never = (each.send(Notification("a", "b")) for each in services_of(NotifySettings(urls)))
    assert (partly.sent, never.sent, len(mail.received)) == (True, False, 1)
    assert "recipient" in partly.problem


@pytest.mark.parametrize(
    "command",
    [
        "run --topic # --notify BAD",
        "run --topic # --notify-file URL",
        "run --topic # URL",
        "run a.toml URL",
        "notify URL",
        "notify --notify BAD",
        "notify --test=URL",
    ],
)
def test_no_error_repeats_a_url(command):
    for url in (
        f"json://127.0.0.1:1/{SECRET}",
        f"nosuch://{SECRET}/{SECRET}",
        f"https://127.0.0.1:1/{SECRET}",
    ):
        words = [word.replace("URL", url).replace("BAD", f"nosuch://{SECRET}") for word in command.split()]
        output = run(*words).output
        assert "Error" in output
        assert SECRET not in output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f'[notify]\nurls = ["json://127.0.0.1:1/{SECRET}"]', "notify  json"),
        (f'[notify]\nurls = ["json://127.0.0.1:1", "{SECRET}"]', "URL number 2 is not"),
        (f'[notify]\nurl = "{SECRET}"', "did you mean urls?"),
        (f'[notify]\nurls = [["{SECRET}"]]', "notify.urls[0] is wrong"),
        (f'[[notify]]\nurls = "{SECRET}"', "notify"),
        (f'[notify]\nlink = "http://home.test/#token={SECRET}"', "address alone"),
        (f'[notify]\nurls_file = "{SECRET}"', "cannot read notify.urls_file"),
    ],
)
def test_check_config_checks_the_urls_and_shows_none(tmp_path, text, words):
    (config := tmp_path / "sentinel.toml").write_text(text)
    output = run("check-config", config).output
    assert words in output
    assert SECRET not in output


@pytest.mark.parametrize(
    ("name", "danger"),
    [
        ("@everyone", "@"),
        ("＠here", "＠"),
        ("<!channel>", "<"),
        ("#general", "#"),
        ("[pay](x)", "["),
        ("*bold*", "*"),
        ("_slanted_", "_"),
        ("`code`", "`"),
        ("||spoiler||", "|"),
        ("~gone~", "~"),
        ("{{ 7 * 7 }}", "{"),
        ("http://localhost", ":/"),
        ("www.pay.test", "."),
        ("pay。test", "。"),
        ("10.0.0.1", "."),
        ("1.2x.test", "."),
        (":fire:", ":f"),
        ("see /start", " /"),
        ("&lt;", "&"),
        ("a\r\nBcc: b", "\n"),
        ("a\u2028b", "\u2028"),
        ("right\u202eto-left", "\u202e"),
        ("\ud800", "\ud800"),
        ("=?utf-8?q?a?=", "=?"),
    ],
)
def test_no_sign_that_a_service_acts_on_is_left_in_a_name(name, danger):
    assert danger not in plain(name)


@pytest.mark.parametrize(
    "name", ["zigbee2mqtt/living_room", "Küche (Süd) 2", "名前 🌡️", "pm2.5", "R&D -3.5 °C"]
)
def test_an_ordinary_name_is_left_as_it_is(name):
    assert plain(name) == name


def test_apprise_is_not_imported_until_a_url_is_set():
    code = (
        "import sys, sentinel.cli.notify, sentinel.cli.run, sentinel.notify.services as s;"
        "s.services_of(s.NotifySettings()); sys.exit('apprise' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
