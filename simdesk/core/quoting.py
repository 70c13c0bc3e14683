"""Whether a request still holds someone's words."""

import html
import re
import unicodedata
from functools import lru_cache

from simdesk.core.conversation import Message, Request, texts

_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_NOT_A_LETTER = re.compile(r"\\[nrt]|[\W_]")


def quotes(request: Request, words: str) -> bool:
    """True however the harness wrapped, indented or escaped `words`, and in whichever role it put them."""
    wanted = _letters(words)
    prompt = [Message("system", request.system), *request.messages]
    return any(wanted in _letters(text) for text in texts(prompt))


@lru_cache(maxsize=1024)
def _letters(text: str) -> str:
    unescaped = _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), html.unescape(text))
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", unescaped)).casefold()
