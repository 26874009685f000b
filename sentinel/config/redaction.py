"""Take credentials out of text that may repeat a URL, wherever the user put that URL."""

import re

# A path has turned :// into :/, and a password may hold any sign, so all up to the last @ goes.
_AFTER_SCHEME = re.compile(r"(\w:/{1,2}).*@")
_WITHOUT_SCHEME = re.compile(r"(\w:)(?!/)\S+@")
# A notification's URL may have its token anywhere, and a webhook's has it in the path.
_NOTIFYING = re.compile(
    r"\b(?!(?:mqtts?|wss?|nats|tcp|ssl|tls|https?|readings|items|ratings):)(\w{2,}:/{1,2})[^\s/]\S*"
)
_WEBHOOK = re.compile(r"\b(https:/{1,2}[^\s/]+/)\S+")


def redacted(text: str) -> str:
    """
    >>> redacted("cannot read mqtt:/ann:p@ss word@host: no such file")
    'cannot read mqtt:/***@host: no such file'
    >>> redacted("ann:word@host:1883"), redacted("mqtt://host:1883")
    ('ann:***@host:1883', 'mqtt://host:1883')
    >>> redacted("cannot read tgram:/123:abc/45"), redacted("https://example.com/hooks/abc")
    ('cannot read tgram:/***', 'https://example.com/***')
    """
    text = _WEBHOOK.sub(r"\1***", _NOTIFYING.sub(r"\1***", _AFTER_SCHEME.sub(r"\1***@", text)))
    return _WITHOUT_SCHEME.sub(r"\1***@", text)
