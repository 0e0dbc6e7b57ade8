"""The kinds of problems. A kind is a function that draws its numbers and fills in a model, in SI with y up."""

from campaign.kinds import beams, buckling, curved, lines, moving, strings, unanswerable  # noqa: F401  # each adds its kinds
from campaign.kinds.registry import KINDS

__all__ = ["KINDS"]
