"""A real nginx on loopback, which serves a daemon over TLS below a path, as docs/status-page.md says to."""

import contextlib
import re
import subprocess
from pathlib import Path

import trustme

from tests.support.environment import free_port, program
from tests.support.waiting import is_listening, wait_for

_MANUAL = Path(__file__).parents[2] / "docs" / "status-page.md"
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextlib.contextmanager
def tls_proxy(folder, upstream):
    """Yields the page's address. The `location` block is the manual's own."""
    command, port, folder = program("nginx"), free_port(), folder / "nginx"
    folder.mkdir()
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    location = re.search(r"```nginx\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[1]
    (folder / "nginx.conf").write_text(
        f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {name};" for name in _TEMPORARY)}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate both.pem; ssl_certificate_key both.pem;
                {location.replace("http://127.0.0.1:8470", upstream)}
            }}
        }}
        """
    )
    log = folder / "error.log"
    with subprocess.Popen([command, "-p", folder, "-c", "nginx.conf", "-e", log]) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port), "nginx to listen")
            assert process.poll() is None, log.read_text()
            yield f"https://127.0.0.1:{port}/sentinel/"
        finally:
            process.terminate()
