"""Edit search: the single small edits that might mend a slip, found with no model."""

from jingu.improver.edits.search import propose_edits
from jingu.improver.edits.types import DOUBTFUL, Edit, Hints

__all__ = ["DOUBTFUL", "Edit", "Hints", "propose_edits"]
