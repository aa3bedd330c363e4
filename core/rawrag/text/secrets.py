"""Finds machine credentials and card numbers, so that they stay out of prompts.

Each search begins with a cheap look for something that prose lacks, and every pattern takes linear time.
"""

import bisect
import functools
import re
import string
from collections.abc import Iterator, Sequence

from rawrag.messages import Message

MASK = "[secret]"

Span = tuple[int, int]

_KEY_FORMS = {
    "OpenAI, Anthropic, OpenRouter": r"sk-(?:proj|svcacct|admin|ant|or)-[\w-]{20,}",
    "DeepSeek and others": r"sk-(?:[A-Za-z0-9]{1,12}-){0,2}[A-Za-z0-9]{20}[\w-]*",
    "Stripe": r"(?:[sr]k_(?:live|test|prod)|whsec)_[A-Za-z0-9]{16,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])|ABSK[A-Za-z0-9+/]{100,}=*",
    "Google": r"AIza[\w-]{35,}|ya29\.[\w-]{20}[\w.-]*[\w-]|GOCSPX-[\w-]{24,}|1//0[\w-]{40,}",
    "Microsoft Entra": r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt|oas|soat)-[\w-]{20,}(?:\.[a-z0-9]{2}\.[a-z0-9]{9})?",
    "Slack": r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{15,}",
    "Discord": r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    "Telegram": r"(?:bot)?\d{8,10}:AA[\w-]{32,}",
    "Hugging Face, Groq, Replicate, npm": r"(?:hf|gsk|r8|npm)_[A-Za-z0-9]{30,}",
    "xAI, Perplexity, Tavily, Cerebras": r"(?:xai|pplx|tvly(?:-dev|-prod)?|csk)-[A-Za-z0-9]{30,}",
    "NVIDIA, LlamaCloud": r"nvapi-[\w-]{60,}|llx-[A-Za-z0-9]{40,}",
    "LangSmith, Pinecone": r"lsv2_(?:pt|sk)_\w{32,}|pcsk_\w{50,}",
    "PyPI, Docker": r"pypi-Ag[\w-]{50,}|dckr_[po]at_[\w-]{24,}",
    "SendGrid, Twilio": r"SG\.[\w-]{20,24}\.[\w-]{39,}|SK[0-9a-f]{32}(?![A-Za-z0-9])",
    "Mailchimp, Brevo": r"[0-9a-f]{32}-us\d\d?\b|xkeysib-[A-Za-z0-9-]{64,}",
    "Shopify, Square": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}|sq0(?:atp|csp)-[\w-]{22,}",
    "DigitalOcean, Databricks": r"do[opr]_v1_[0-9a-f]{64}|dapi[0-9a-f]{32}(?:-\d)?",
    "Supabase, Tailscale": r"sbp_[0-9a-f]{40}|sb_secret_[\w-]{20,}|tskey-[a-z]{3,8}-[A-Za-z0-9-]{30,}",
    "Vault, Doppler": r"hv[sb]\.[\w-]{24,}|dp\.(?:pt|st|sa|ct)\.(?:[\w-]{1,35}\.)?[A-Za-z0-9]{40,}",
    "Atlassian, Notion, Linear": r"ATATT3[\w=-]{100,}|(?:ntn|secret|lin_api)_[A-Za-z0-9]{40,}",
    "Grafana, Sentry, Postman": r"glsa_\w{41}|glc_[A-Za-z0-9+/]{32,}=*|sntry[su]_[\w+/=]{60,}|PMAK-[0-9a-f-]{59}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    "JSON Web Token": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{16,}",
}
# A key may also follow an escape, as in JSON or a URL.
_KEY = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))(?:{'|'.join(_KEY_FORMS.values())})", re.A)
# Other keys look like any hash, and only a label tells them from one. It ends where the key begins.
_LABEL = (
    r"(?:(?:api|secret|access|account|subscription|private)[ _-]?key|(?:client|api|app|jwt|webhook)[ _-]?secret"
    r"|(?:api|access|auth|bot|refresh|session)[ _-]?token|bearer|authorization\W{1,4}(?:basic|token)"
    r"|(?-i:_TOKEN|_SECRET|&sig|AKIA\w{16}))"
)
_LABELLED_KEY = re.compile(
    rf"""(?:{_LABEL}(?: is)?[\s"'`*\\:=,]{{1,8}}+|hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)"""
    r"(?=[a-z+/_-]{0,40}\d|[a-z+/]{32})(?P<key>[\w+/%-]{20,}+=*+)(?![(\[]|\.\w)",
    re.A | re.I,
)
_LABEL_REACH = 48
_WORDS_JOINED = re.compile(r"[_/]?(?:(?:[A-Z]?[a-z]{2,12}+|[A-Z]{2,12}+(?![a-z]))\d{0,3}+(?:[_/-]\d{0,4}+)?){1,12}")
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-+/=.:~%").encode()
_SHAPES = bytes(ord("x" if byte in _KEY_CHARACTERS else " ") for byte in range(256))
_LONG_WORD = re.compile(b"x" * 20 + b"x*")

_BASE64 = "[A-Za-z0-9+/=]"
_KEY_LINES = rf"""(?:(?:[\s>"',]|\\[rn]){{0,40}}(?:{_BASE64}{{16,}}+|(?:Proc-Type|DEK-Info|Version): [^\n\\]*+))+"""
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:(?=.{{0,200}}?{_BASE64}{{12}})[^-]*+(?:-(?!----)[^-]*+)*-----END [A-Z0-9 ]{{1,40}}-----|{_KEY_LINES})",
    re.S,
)

_NOT_A_VARIABLE = r"(?!\$?\{|\$[A-Z_]+\b|%[s(])"
_PASSWORDS = [
    # After the colon, digits that end the host are a port.
    re.compile(
        rf"""://[^\s/:\["<>]*+:{_NOT_A_VARIABLE}(?!\d+[/?#,])"""
        r"""((?:[^\s@"<>/]|/(?!/))+(?:@[^\s@"<>/?,]*+)*)@"""
    ),
    re.compile(rf"""assword=(?<=[?&;][Pp]assword=){_NOT_A_VARIABLE}([^\s&;"'<>]+)"""),
]

_GAP = "[ \xa0\u2009\u202f\u2010-\u2013-]"
_EIGHT_DIGITS = re.compile(rf"[0-9][0-9]{{3}}{_GAP}?[0-9]{{4}}")
_CARD = re.compile(
    r"\b(?:[A-Z]{2}\d\d(?: \w{4}){3,7}|9\d{3}(?: \d{4}){4})\b"  # an IBAN or a parcel's number, which is passed over
    r"|(?=[2-6])(?:(?<![A-Za-z0-9_+])|(?<=\\[nrt]))(?<!\d\.)(?<!\w-)"
    rf"(?=(?P<number>\d{{14,19}}|\d{{4}}(?P<gap>{_GAP})(?:\d{{6}}(?P=gap)\d{{4,5}}|(?:\d{{4}}(?P=gap)){{2}}\d{{2,4}}))"
    r"(?P<more>(?P=gap)\d{3})?(?![A-Za-z0-9]|[.-]\d))",
    re.A,
)
_ISSUED = re.compile(
    r"4\d{15}(?:\d{3})?"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    r"|(?:352[89]|35[3-8]\d|220[0-4]|50\d\d|5893|6[0-5]\d\d|67[56]\d)\d{12}(?:\d{3})?"  # JCB, Discover and others
)

_LONG_TEXT = 2000


def find(text: str) -> Sequence[Span]:
    """Where each secret starts and stops, in order and without overlaps."""
    if len(text) < _LONG_TEXT:
        return _search(text)
    if not (known := _remembered(hash(text), len(text))):
        known[:] = [_search(text)]
    return known[0]


def masked(text: str, secrets: Sequence[Span], start: int, stop: int) -> str:
    """A stretch of the text, with a mask for each of its secrets that reaches into the stretch."""
    first = bisect.bisect_right(secrets, start, key=lambda secret: secret[1])
    parts = []
    for begins, ends in secrets[first : bisect.bisect_left(secrets, (stop, 0))]:
        parts += [text[start:begins], MASK]
        start = ends
    return "".join([*parts, text[start:stop]])


def mask_secrets(text: str | Message) -> str:
    """The text, or a message's, with its secrets masked. `remember=mask_secrets` keeps them out of the store."""
    text = text.content if isinstance(text, Message) else text
    return masked(text, find(text), 0, len(text))


def _search(text: str) -> Sequence[Span]:
    found = [*_keys(text), *_cards(text)]
    if "PRIVATE KEY" in text:
        found += (match.span() for match in _PRIVATE_KEY.finditer(text))
    if "@" in text or "=" in text:
        found += (match.span(1) for pattern in _PASSWORDS for match in pattern.finditer(text))
    merged: list[Span] = []
    for start, stop in sorted(found):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return tuple(merged)


@functools.lru_cache(maxsize=1 << 14)
def _remembered(text_hash: int, length: int) -> list[Sequence[Span]]:
    """Room for a long text's spans, under a key that isn't the text. A string works its hash out only once."""
    return []


def _keys(text: str) -> Iterator[Span]:
    for word in _LONG_WORD.finditer(text.encode("ascii", "replace").translate(_SHAPES)):
        start, stop = word.span()
        yield from (match.span() for match in _KEY.finditer(text, start, stop))
        for match in _LABELLED_KEY.finditer(text, max(0, start - _LABEL_REACH), stop + 1):
            if not _WORDS_JOINED.fullmatch(match["key"]):  # as in a variable's name, or "your-api-key-goes-here"
                yield match.span("key")


def _cards(text: str) -> Iterator[Span]:
    for match in _CARD.finditer(text) if _EIGHT_DIGITS.search(text) else ():
        for stop in filter(lambda at: at > 0, (match.end("more"), match.end("number"))):
            digits = "".join(filter(str.isdigit, text[match.start() : stop]))
            if _ISSUED.fullmatch(digits) and _passes_luhn(digits):
                yield match.start(), stop
                break


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
