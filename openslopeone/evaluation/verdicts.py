"""Whether a kind of list beats the best plain list for its job, as figures and as a sentence."""

from collections.abc import Mapping

import numpy as np

from openslopeone.evaluation.jobs import COSINE, OURS
from openslopeone.evaluation.replay import Job
from openslopeone.evaluation.report import ListResult
from openslopeone.model.learn.fitting import gains, hits, is_better
from openslopeone.model.score.lists import Batch

TITLES = {"home": "Home", "item": "Item", "cart": "Cart", "again": "Buy-again"}
PLAIN_WORDS = {"popular": "most chosen ever", COSINE: "chosen by the same people"}


def judge(kind: str, job: Job, answers: Mapping[str, list[Batch]], k: int) -> ListResult:
    """The plain list is chosen in hindsight."""
    wanted = np.diff(job.wanted.indptr)
    scores = {
        way: gains(*hits(lists, job.wanted), wanted, k)[wanted > 0]
        for way, lists in answers.items()
    }
    ours = scores.pop(OURS)
    name, plain = max(scores.items(), key=lambda each: each[1].sum())
    name, wins = PLAIN_WORDS.get(name, name), is_better(ours - plain, job.people[wanted > 0])
    outcome = {True: "beat", False: "lose to", None: "cannot be told apart from"}[wins]
    verdict = (
        f'{TITLES[kind]} lists {outcome} the best plain list, "{name}": nDCG@{k} is '
        f"{ours.mean():.4f} against {plain.mean():.4f}, on {len(ours):,} lists."
    )
    return ListResult(kind, float(ours.mean()), name, float(plain.mean()), len(ours), wins, verdict)
