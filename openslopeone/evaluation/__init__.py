"""Which method is best on these ratings? Measured in memory, on the lists that the SQL serves."""

from openslopeone.evaluation.report import Evaluation, MethodResult, RatingError, Skipped
from openslopeone.evaluation.run import evaluate

__all__ = ["Evaluation", "MethodResult", "RatingError", "Skipped", "evaluate"]
