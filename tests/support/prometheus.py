"""A real Prometheus on loopback, scraping one target."""

import json
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from tests.support.daemon import http_get
from tests.support.environment import free_port, program
from tests.support.waiting import wait_for


class Prometheus:
    """Use it in a `with`. It scrapes every second, under the job `sentinel`."""

    def __init__(self, folder, target_port, rule_files=()):
        self.folder = Path(folder, "prometheus")
        self.folder.mkdir(parents=True)
        self.address = f"127.0.0.1:{free_port()}"
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [
                {"job_name": "sentinel", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
            ],
        }
        # JSON is YAML.
        (self.folder / "prometheus.yml").write_text(json.dumps(config))

    def __enter__(self):
        command = [
            program("prometheus"),
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={self.address}",
        ]
        with (self.folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, stderr=log, cwd=self.folder)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def query(self, expression):
        """The result of an instant query, which is empty while Prometheus starts."""
        status, text = http_get(f"http://{self.address}/api/v1/query?{urlencode({'query': expression})}")
        assert status in (0, 200, 503), text
        return json.loads(text)["data"]["result"] if status == 200 else []

    def wait_for(self, expression, seconds=120):
        return wait_for(lambda: self.query(expression), f"a result of {expression}", seconds)
