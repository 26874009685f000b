"""The Alertmanager example, in amtool."""

import pytest

from tests.support.environment import program
from tests.support.shipped import DEPLOY, rules, succeeds

CONFIG = DEPLOY / "alertmanager" / "alertmanager.yml"
RECEIVERS = {"critical": "on-call", "warning": "maintenance", "info": "nobody"}


def test_alertmanager_accepts_the_example():
    succeeds(program("amtool"), "check-config", CONFIG)


@pytest.mark.parametrize(
    "severity", sorted({rule["labels"]["severity"] for rule in rules() if "alert" in rule})
)
def test_each_severity_that_the_rules_use_has_its_receiver(severity):
    flags = f"--config.file={CONFIG}", f"--verify.receivers={RECEIVERS[severity]}"
    succeeds(program("amtool"), "config", "routes", "test", *flags, f"severity={severity}")
