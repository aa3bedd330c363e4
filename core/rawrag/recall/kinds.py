"""Tells from its wording whether a query looks back at what was said, and by whom, or sets a task."""

import re

from rawrag.text import keywords


def _cues(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)


_PAST_VERB = r"(?:(?-i:[a-z]+[a-df-z]ed)|said|told|gave|wrote|sent|made|came|drew|chose|found|built|taught|laid)"
# After these, "you" did nothing: "Can you embed it?", "I told you related things".
_BEFORE_AN_IDLE_YOU = ("are", "can", "could", "would", "will", "thank", "tell", "told", "ask", "send", "sent", "give")

_OF_THE_ASSISTANT = _cues(
    r"(?:did|had|what['’]d) you",
    "".join(f"(?<!{word} )" for word in _BEFORE_AN_IDLE_YOU)
    + rf"you(?:['’]d|['’]ve| had| have| once| previously| earlier| just)* {_PAST_VERB}",
    r"(?:(?:was|were)(?: in| on)?|per|according to) your",
    r"your (?:earlier|previous|last)",
    r"(?<!need )(?<!want )(?<!like )(?<!love )(?<!give me )(?<!what['’]s )(?<!what is )(?<!what are )"
    r"your (?:\w+ )?(?:advice|answer|suggestion|recommendation|explanation|idea)s?",
)
_OF_AN_EXCHANGE = _cues(
    r"(?:did|were) we",
    r"we(?:['’]d|['’]ve)? (?:talked|spoke|chatted|discussed|agreed|settled|covered|came up|worked \w+|went over)",
    r"(?<!for )(?:our|that) (?:\w+ )?(?:chat|conversation|discussion)",
    r"what (?:was|were) (?:the|that|those)",
    r"(?:pull|dig) up|(?:that|those|show|tell|what)\b[^.?!]{0,80}\bagain|last time|was i (?:supposed|meant) to",
)
_LOOKING_BACK = _cues(r"remind me (?:what|when|where|which|who|how|of)", r"(?:i|we) (?:said|told|mentioned)")
_WH_WORD = re.compile(r"^\W*(?:what|when|where|which|who|whom|whose|why|how|did|(?:have|do|am|was) i)\b", re.IGNORECASE)
_REQUEST = _cues(
    r"(?:can|could|would|will) (?:you|u|we)\b(?! (?:please )?(?:remind|tell) me)",
    r"(?:should|shall|what can|where can) (?:i|we)|please|any (?:ideas|tips|suggestions|recommendations|advice)",
)
_PAST_TENSE = _cues(
    r"did|was|were|had|ago|ever|so far|since|happened|(?:have|has) (?:i|we|my)\b(?! got)", rf"(?:i|we) {_PAST_VERB}"
)
_LOOKING_AHEAD = _cues(
    r"can|could|should|shall|will|ll|would|may|must|might|needs?|(?:what|where|who|when|how|which \w+) do (?:i|we)",
    r"ok|okay|safe|best|good|worth|enough|this(?! week| month| year)|these|tonight|tomorrow|next",
)


def kind_of_query(text: str, about_someone: bool) -> str:
    """A recollection names what it needs, and a task doesn't. A question and a request lie between the two."""
    if _OF_THE_ASSISTANT.search(text):
        return "you said"
    if not about_someone and _OF_AN_EXCHANGE.search(text):
        return "exchange"
    if _LOOKING_BACK.search(text):
        return "recollection"
    if not (keywords.marks(text) & keywords.QUESTION or _WH_WORD.search(text)):
        return "task"
    if _REQUEST.search(text):
        return "request"
    if about_someone or _PAST_TENSE.search(text):
        return "recollection"
    return "request" if _LOOKING_AHEAD.search(text) else "question"
