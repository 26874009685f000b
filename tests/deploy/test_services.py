"""The annotated config, the compose file and the systemd unit, in the tools that read them."""

import os
import re
import shutil
import stat
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from sentinel.runtime.settings import load_settings
from sentinel_sim.cli import run as simulator
from tests.support.environment import program
from tests.support.shipped import DEPLOY, read_yaml, succeeds

UNIT = DEPLOY / "systemd" / "sentinel.service"


def test_the_annotated_config_loads_with_every_example_turned_on(tmp_path):
    path = tmp_path / "sentinel.toml"
    path.write_text(re.sub(r"(?m)^#(?=\S)", "", (DEPLOY / "sentinel.toml").read_text()))

    as_shipped, in_full = (load_settings(each, environment={}) for each in (DEPLOY / "sentinel.toml", path))

    assert [stream.kind for stream in as_shipped.streams] == ["readings"]
    assert [stream.kind for stream in in_full.streams] == ["readings", "items", "ratings"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))


def compose_config(folder):
    command = [program("docker-compose"), "-f", folder / "compose.yml", "config"]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": os.defpath})


def test_compose_refuses_to_start_without_passwords(folder):
    done = compose_config(folder)

    assert done.returncode != 0
    assert "run deploy/make-passwords.sh" in done.stderr


def test_passwords_are_random_private_and_never_replaced(folder):
    succeeds(folder / "make-passwords.sh")
    first = (folder / ".env").read_text()
    succeeds(folder / "make-passwords.sh")

    assert (folder / ".env").read_text() == first
    assert len(set(re.findall(r"PASSWORD=([0-9a-f]{32})\n", first))) == 3
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600


def test_every_container_is_confined_and_listens_on_loopback_only(folder):
    succeeds(folder / "make-passwords.sh")
    done = compose_config(folder)

    assert done.returncode == 0, done.stderr
    assert set(yaml.safe_load(done.stdout)["services"]) == {
        *("mosquitto", "sentinel", "simulator", "prometheus", "grafana")
    }
    for service in read_yaml(folder / "compose.yml")["services"].values():
        mounted = [volume.split(":") for volume in service.get("volumes", []) if volume.startswith(".")]
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all((folder / source).exists() and mode == "ro" for source, _, mode in mounted)


def test_the_containers_name_each_other_rightly():
    services = read_yaml(DEPLOY / "compose.yml")["services"]
    provisioning = DEPLOY / "grafana" / "provisioning"
    (job,) = read_yaml(DEPLOY / "prometheus" / "prometheus.yml")["scrape_configs"]
    (provider,) = read_yaml(provisioning / "dashboards" / "sentinel.yml")["providers"]
    _, *arguments = services["simulator"]["command"]
    addresses = {
        "sentinel": services["sentinel"]["environment"]["SENTINEL_BROKER"],
        "simulator": simulator.make_context("run", arguments).params["url"],
        "prometheus": "//" + job["static_configs"][0]["targets"][0],
        "grafana": read_yaml(provisioning / "datasources" / "prometheus.yml")["datasources"][0]["url"],
    }

    for caller, address in addresses.items():
        called = services[urlsplit(address).hostname]
        assert called["ports"][0].endswith(f":{urlsplit(address).port}")
        assert set(called["networks"]) & set(services[caller]["networks"])
    assert f"./grafana/dashboards:{provider['options']['path']}:ro" in services["grafana"]["volumes"]


def test_the_image_does_not_run_as_root_and_keeps_all_it_writes_in_its_volume():
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    (volume,) = re.findall(r"(?m)^VOLUME (\S+)$", last_stage)

    assert re.findall(r"(?m)^USER (\S+)$", last_stage) == ["10001:10001"]
    assert f"NUMBA_CACHE_DIR={volume}/" in last_stage
    assert f"SENTINEL_STATE={volume}/" in last_stage


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    """It checks that the program exists, so the copy names one that does."""
    path = tmp_path / UNIT.name
    path.write_text(UNIT.read_text().replace("/opt/sentinel/bin/sentinel", sys.executable))

    assert UNIT.name not in succeeds(program("systemd-analyze"), "verify", path)


def test_systemd_rates_the_unit_as_hardened():
    """Exposure is out of 100, and a unit with no hardening has over 90."""
    succeeds(program("systemd-analyze"), "security", "--offline=true", "--threshold=15", UNIT)
