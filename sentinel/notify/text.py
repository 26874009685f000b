"""Users' text, made harmless in every service at once.

Services differ in what they take for markup, a mention or a link, and many find them even in plain text.
No escape works in all of them, so each such sign is replaced by one that looks like it.
"""

import re
import unicodedata

_SIGNS = str.maketrans(
    {
        **dict.fromkeys("@＠﹫", "(at)"),
        **dict.fromkeys("#＃﹟", "♯"),
        **dict.fromkeys("。．｡․﹒", "·"),
        **dict(zip("<>[]{}*`~|\\^$", "‹›()()∗'∼¦∖ˆ＄", strict=True)),
    }
)
# These are harmless in most places, where names and numbers need them.
_IN_CONTEXT = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # A host's name, and its address.
        (r"\.(?=[^\s\d])|(?<!\d)\.(?=\d)", "·"),
        (r"\d+(?:\.\d+){2,}|\.\d+[^\W\d]\S*", lambda found: found[0].replace(".", "·")),
        # A scheme, or an emoji's name.
        (r":(?=\S)", "∶"),
        # Emphasis, a bot's command, an entity, and a mail header's encoded word.
        (r"(?<![^\W_])_|_(?![^\W_])", "‗"),
        (r"(?<!\w)/", "∕"),
        (r"&(?=\w+;)", "＆"),
        (r"=\?", "= ?"),
    )
]


def plain(text: str, longest: int = 80) -> str:
    """One line, of at most about that length.

    >>> plain("zigbee2mqtt/living_room reads 2.5 °C: too high")
    'zigbee2mqtt/living_room reads 2.5 °C: too high'
    >>> plain("@all *see* <b>www.example.com")
    '(at)all ∗see∗ ‹b›www·example·com'
    """
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    # Line breaks, and signs that are invisible or turn the text round.
    text = "".join(" " if unicodedata.category(sign)[0] in "CZ" else sign for sign in text).translate(_SIGNS)
    for pattern, replacement in _IN_CONTEXT:
        text = pattern.sub(replacement, text)
    return text
