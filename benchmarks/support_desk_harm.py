"""What the default policy costs on conversations that it wasn't made for.

python -m benchmarks.support_desk_harm locomo PATH
"""

import argparse
from statistics import fmean

from rawrag import Memory
from rawrag.evaluation.cases import Case
from rawrag.evaluation.coverage import evidence_recall
from rawrag.evaluation.readers import READERS, read_cases
from rawrag.text.tokens import DEFAULT_ENCODING


def recalls(memory: Memory, case: Case) -> list[float]:
    asked = [question for question in case.questions if question.evidence]
    contexts = (memory.recall(each.text, user_id=case.name, now=each.now, record_use=False) for each in asked)
    return [evidence_recall(context.text, each.evidence) for context, each in zip(contexts, asked, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=READERS)
    parser.add_argument("path")
    parser.add_argument("--store", default=":memory:", help="is changed; a case that it holds isn't embedded again")
    options = parser.parse_args()
    before, after, archived, examined = [], [], 0, 0
    with Memory(options.store, tokenizer=DEFAULT_ENCODING) as memory:
        for case in read_cases(options.format, options.path):
            if case.name not in memory.users():
                for session_id, messages in case.messages.items():
                    memory.add(messages, user_id=case.name, session_id=session_id)
            before += recalls(memory, case)
            report = memory.consolidate(user_id=case.name)
            archived, examined = archived + report.archived, examined + report.examined
            after += recalls(memory, case)
    print(f"Archived {archived:,} of {examined:,} messages.")
    print(f"Evidence recall of {len(before):,} questions: {fmean(before):.2%} before, {fmean(after):.2%} after.")


if __name__ == "__main__":
    main()
