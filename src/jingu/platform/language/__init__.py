"""Fixed messages in the owner's language. Wrap one in `tr`, and add its translation to each `.po` file here."""

from jingu.platform.language.catalogue import LANGUAGES, mark, tr, tr_count
from jingu.platform.language.owner_language import OwnerLanguage

__all__ = ["LANGUAGES", "OwnerLanguage", "mark", "tr", "tr_count"]
