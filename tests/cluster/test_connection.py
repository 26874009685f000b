"""Credentials and TLS."""

import base64
import binascii
import json
import secrets

import nkeys
import pytest
import trustme

from sentinel.config.cluster import ClusterSettings
from sentinel.config.mistakes import SettingsError
from sentinel.storage.nats.connection import connect, connection_options
from tests.support.nats import Nats

pytestmark = pytest.mark.cluster

PASSWORD = "s3cret/word"


async def accepted(**settings):
    client = await connect(ClusterSettings(**settings), "test")
    try:
        return client.is_connected
    finally:
        await client.close()


async def refusal(**settings):
    with pytest.raises(SettingsError) as caught:
        await accepted(**settings)
    assert "s3cret" not in str(caught.value)
    return str(caught.value)


async def test_a_password_and_mutual_tls_are_used_and_each_mistake_is_named(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        server := tmp_path / "server.pem"
    )
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(
        client := tmp_path / "client.pem"
    )
    (tmp_path / "password").write_text(f"\ufeff{PASSWORD}\r\n")
    tls = f'tls {{ cert_file: "{server}", key_file: "{server}", ca_file: "{ca}", verify: true, timeout: 30 }}'
    with Nats(
        tmp_path, settings=f'{tls}\nauthorization {{ user: worker, password: "{PASSWORD}", timeout: 30 }}'
    ) as nats:
        sound = {
            "url": nats.url,
            "ca_file": str(ca),
            "cert_file": str(client),
            "username": "worker",
            "password": PASSWORD,
        }
        in_url = nats.url.replace("nats://", "tls://worker:s3cret%2Fword@")

        assert await accepted(**sound)
        assert await accepted(**sound | {"password": "", "password_file": str(tmp_path / "password")})
        assert await accepted(**sound | {"url": in_url, "username": "", "password": ""})
        assert "refused the credentials" in await refusal(**sound | {"password": "s3cret"})
        assert "is not trusted" in await refusal(**sound | {"ca_file": ""})
        assert "cannot read cluster.ca_file" in await refusal(**sound | {"ca_file": str(tmp_path / "none")})


async def test_a_token_is_used_and_never_sent_in_the_clear_when_tls_was_asked_for(tmp_path):
    (tmp_path / "token").write_text(PASSWORD)
    with Nats(tmp_path, settings=f'authorization {{ token: "{PASSWORD}", timeout: 30 }}') as nats:
        token = {"token_file": str(tmp_path / "token")}

        assert await accepted(url=nats.url, **token)
        assert "does not offer TLS" in await refusal(url=nats.url.replace("nats:", "tls:"), **token)


def key_pair(prefix):
    raw = bytes([nkeys.PREFIX_BYTE_SEED | prefix >> 5, (prefix & 31) << 3]) + secrets.token_bytes(32)
    return nkeys.from_seed(
        base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=")
    )


def jwt(issuer, subject, kind, **fields):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {
        "iss": issuer.public_key.decode(),
        "sub": subject.public_key.decode(),
        "nats": {"type": kind, "version": 2, **fields},
    }
    signed = b".".join(
        encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, claims)
    )
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


async def test_a_creds_file_is_used(tmp_path):
    prefixes = (
        nkeys.PREFIX_BYTE_OPERATOR,
        nkeys.PREFIX_BYTE_ACCOUNT,
        nkeys.PREFIX_BYTE_ACCOUNT,
        nkeys.PREFIX_BYTE_USER,
    )
    operator, system, account, user = map(key_pair, prefixes)
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    accounts = {
        each.public_key.decode(): jwt(operator, each, "account", limits=unlimited | {"conn": -1})
        for each in (system, account)
    }
    settings = f"operator: {jwt(operator, operator, 'operator')}\nresolver: MEMORY\n"
    settings += f"system_account: {system.public_key.decode()}\nresolver_preload: {json.dumps(accounts)}\n"
    parts = {"NATS USER JWT": jwt(account, user, "user", **unlimited), "USER NKEY SEED": user.seed.decode()}
    creds = tmp_path / "worker.creds"
    creds.write_text(
        "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in parts.items())
    )

    with Nats(tmp_path, settings=settings) as nats:
        assert await accepted(url=nats.url, credentials_file=str(creds))
        assert "refused the credentials" in await refusal(url=nats.url)


@pytest.mark.parametrize("url", ["http://a", "nats://", "nats://u:s3cret/x@a", "a:port", "a,"])
def test_a_wrong_url_is_refused_without_being_repeated(url):
    with pytest.raises(SettingsError, match="write nats://HOST:PORT") as caught:
        connection_options(ClusterSettings(url=url))
    assert "s3cret" not in str(caught.value)
