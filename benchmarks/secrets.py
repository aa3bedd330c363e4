"""What masking finds among made-up secrets, what it masks wrongly, and what it costs.

python -m benchmarks.secrets --text locomo PATH --text beam PATH --code FOLDER

With detect-secrets installed, `--compare` runs its patterns too. Every key is drawn at random when this runs.
"""

import argparse
import random
import re
import string
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rawrag.evaluation.readers import read_cases
from rawrag.text import secrets

Finder = Callable[[str], Sequence[secrets.Span]]

_LETTERS = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _LETTERS,
    "u": _LETTERS + "-_",
    "b": _LETTERS + "+/",
    "h": "0123456789abcdef",
    "d": string.digits,
    "C": string.ascii_uppercase + "234567",
}
_PEM = "-----{} {}PRIVATE " + "KEY-----"

# <a20> stands for 20 characters of the alphabet a. Where only a part is secret, it is between « and ».
KEYS = {
    "OpenAI, project": "sk-proj-<u74>T3BlbkFJ<u74>",
    "OpenAI, older": "sk-<a20>T3BlbkFJ<a20>",
    "Anthropic": "sk-ant-api03-<u93>AA",
    "OpenRouter": "sk-or-v1-<h64>",
    "DeepSeek": "sk-<h32>",
    "Google, API key": "AIza<u35>",
    "Google, access token": "ya29.<u120>",
    "Google, client secret": "GOCSPX-<u28>",
    "AWS, key id": "AKIA<C16>",
    "AWS, secret key": "aws_secret_access_key = «<b40>»",
    "Azure OpenAI": "AZURE_OPENAI_API_KEY=«<h32>»",
    "Azure Storage": "AccountName=shop;AccountKey=«<b86>==»;EndpointSuffix=core.windows.net",
    "Microsoft Entra": "<a3>8Q~<u34>",
    "Mistral": "my Mistral API key is «<a32>»",
    "GitHub, classic": "ghp_<a36>",
    "GitHub, fine-grained": "github_pat_<a22>_<a59>",
    "GitLab": "glpat-<u20>",
    "Slack, bot": "xoxb-<d12>-<d13>-<a24>",
    "Slack, webhook": "https://hooks.slack.com/services/«T<C8>/B<C8>/<a24>»",
    "Discord": "M<a25>.<u6>.<u38>",
    "Telegram": "<d10>:AA<u33>",
    "Stripe": "sk_live_<a99>",
    "Stripe, webhook": "whsec_<a32>",
    "Hugging Face": "hf_<a34>",
    "Groq": "gsk_<a52>",
    "xAI": "xai-<a80>",
    "Perplexity": "pplx-<a48>",
    "Replicate": "r8_<a37>",
    "LangSmith": "lsv2_pt_<h32>_<h10>",
    "Pinecone": "pcsk_<a6>_<a63>",
    "npm": "npm_<a36>",
    "PyPI": "pypi-AgEIcHlwaS5vcmc<u150>",
    "Docker": "dckr_pat_<u27>",
    "SendGrid": "SG.<u22>.<u43>",
    "Twilio": "SK<h32>",
    "Mailchimp": "<h32>-us14",
    "Shopify": "shpat_<h32>",
    "DigitalOcean": "dop_v1_<h64>",
    "Databricks": "dapi<h32>",
    "Vault": "hvs.<u90>",
    "Notion": "ntn_<a46>",
    "JSON Web Token": "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.<u43>",
    "Bearer token": "Authorization: Bearer «<a40>»",
    "Password in a URL": "postgresql://app:«<a12>»@db.example.com:5432/shop",
    "Private key": f"{_PEM.format('BEGIN', 'RSA ')}\n«{'<b64>|' * 12}<b20>»\n{_PEM.format('END', 'RSA ')}",
    "Private key, in JSON": rf"{_PEM.format('BEGIN', '')}\n«<b64>\n<b64>\n<b8>»\n{_PEM.format('END', '')}",
    "Private key, cut short": f"{_PEM.format('BEGIN', 'OPENSSH ')}\n«<b70>|<b70>»",
}
CARDS = {
    "Visa": "4<d14>",
    "Visa, spaced": "4<d3> <d4> <d4> <d3>",
    "Mastercard, dashed": "53<d2>-<d4>-<d4>-<d3>",
    "Mastercard, 2-series": "23<d13>",
    "American Express": "37<d2> <d6> <d4>",
    "Discover": "6011 <d4> <d4> <d3>",
    "JCB": "354<d12>",
    "Diners Club": "36<d2> <d6> <d3>",
    "UnionPay, 19 digits": "62<d2> <d4> <d4> <d4> <d2>",
}
HARMLESS = {
    "Order number": "order <d3>-<d7>-<d7>",
    "Order number, with letters": "ORD-<d16>",
    "Order number of 12 digits": "order <d12>",
    "Commit hash": "commit <h40>",
    "SHA-256": "sha256:<h64>",
    "Phone number": "+49 151 <d4> <d4>, +49<d12> or (415) <d3>-<d4>",
    "Locker code": "my locker code is <d4>, and the wifi password is <a10>",
    "IBAN": "ES<d2> <d4> <d4> <d4> <d4> <d4>",
    "Parcel number": "9400 <d4> <d4> <d4> <d4> <d2>",
    "IMEI": "35<d13>",
    "Timestamp": "17<d14>",
    "Decimal": "0.<d16>",
}
# One in ten of those that begin as a card does also has its checksum, and nothing then tells the two apart.
AMBIGUOUS = {"Any 16 digits": "<d16>"}
SETTINGS = ["{}", "Use {} for now.", 'key = "{}"', '{{"note": "first\\n{}"}}', "`{}`", "这是{}请保存", "({})"]


def drawn(form: str, rng: random.Random) -> str:
    text = re.sub(r"<(\w)(\d+)>", lambda part: "".join(rng.choices(_ALPHABETS[part[1]], k=int(part[2]))), form)
    return text.replace("|", "\n")


def made_up(kind: str, rng: random.Random) -> tuple[str, str]:
    """A text, and the part of it that is secret."""
    text = drawn(KEYS.get(kind) or CARDS[kind], rng)
    if kind in CARDS:
        digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
        text += str(-sum(sum(divmod(digit * (2 - at % 2), 10)) for at, digit in enumerate(digits)) % 10)
    return re.sub("[«»]", "", text), text.rpartition("«")[2].partition("»")[0]


def harmless(kind: str, rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128))) if kind == "UUID" else drawn((HARMLESS | AMBIGUOUS)[kind], rng)


def is_found(find: Finder, kind: str, rng: random.Random) -> bool:
    """Whether all of the secret is covered, in one of the settings in which people paste one."""
    text, secret = made_up(kind, rng)
    text = rng.choice(SETTINGS).format(text)
    at = text.index(secret)
    return any(start <= at and at + len(secret) <= stop for start, stop in find(text))


def detect_secrets() -> Finder:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    kinds = get_mapping_from_secret_type_to_class().values()
    chosen = [kind for kind in kinds if issubclass(kind, RegexBasedDetector) and kind.__name__ != "IPPublicDetector"]
    patterns = [pattern for kind in chosen for pattern in kind.denylist]
    # It says that a line has a secret, and not where that ends, so any match counts as the whole text.
    return lambda text: [(0, len(text))] * sum(bool(pattern.search(text)) for pattern in patterns)


def corpora(options: argparse.Namespace) -> Iterator[tuple[str, list[str]]]:
    for format, path in options.text:
        sessions = (session for case in read_cases(format, path) for session in case.messages.values())
        yield format, sorted({message["content"] for session in sessions for message in session})
    for folder in options.code:
        yield folder.name, [file.read_text(errors="replace") for file in sorted(folder.rglob("*.py"))]


def measure(find: Finder, options: argparse.Namespace) -> None:
    rng = random.Random(1)
    for name, kinds in ("keys", KEYS), ("cards", CARDS):
        found = {kind: sum(is_found(find, kind, rng) for _ in range(options.each)) for kind in kinds}
        missed = {kind: options.each - count for kind, count in found.items() if count < options.each}
        print(f"Found {sum(found.values()):,} of {options.each * len(kinds):,} {name}. Missed: {missed}")
    for kind in [*HARMLESS, "UUID", *AMBIGUOUS]:
        print(f"{kind}: {sum(bool(find(harmless(kind, rng))) for _ in range(options.each))} of {options.each} masked")
    for name, texts in corpora(options):
        started = time.process_time()
        spans = [find(text) for text in texts]
        each = (time.process_time() - started) / len(texts) * 1e6
        size = sum(map(len, texts))
        print(f"{name}: {sum(map(len, spans))} masks in {len(texts):,} texts, {size:,} characters; {each:.1f} µs each")
        for text, found_in_it in zip(texts, spans, strict=True):
            for start, stop in found_in_it if options.show else ():
                print(f"    {text[max(0, start - 30) : start]!r} {text[start:stop][:60]!r}")


def measure_long_texts(size: int = 8_000_000) -> None:
    """Twice each, and with texts that would make a careless pattern quadratic."""
    awkward = ["eyJ-", "://a:", "://a:b@", "4111 ", "api_key=", "sk-a-", _PEM.format("BEGIN", ""), "a" * 20 + " "]
    for unit in ["We met at noon, by the old mill. ", drawn("<b1000>", random.Random(1)), *awkward]:
        text, seconds = unit * (size // len(unit)), []
        for _ in range(2):
            started = time.process_time()
            secrets.find(text)
            seconds.append(time.process_time() - started)
        print(f"{size:,} characters of {unit[:16]!r}: {seconds[0]:.2f} s, then {seconds[1] * 1e6:.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", nargs=2, action="append", default=[], metavar=("FORMAT", "PATH"))
    parser.add_argument("--code", type=Path, action="append", default=[], help="a folder of Python files")
    parser.add_argument("--each", type=int, default=1000, help="samples of each kind")
    parser.add_argument("--show", action="store_true", help="prints what was masked in the text and code")
    parser.add_argument("--compare", action="store_true")
    options = parser.parse_args()
    measure(secrets.find, options)
    measure_long_texts()
    if options.compare:
        print("\ndetect-secrets")
        options.show = False
        measure(detect_secrets(), options)


if __name__ == "__main__":
    main()
