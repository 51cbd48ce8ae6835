"""Finding texts by meaning or by keyword. Every index is a cache of the store, built when first searched."""

from jingu.platform.search.collection import IndexedCollection
from jingu.platform.search.index import Hit, Index
from jingu.platform.search.service import Search
from jingu.platform.search.settings import SearchSettings
from jingu.platform.search.vectors import SearchEntry

__all__ = ["Hit", "Index", "IndexedCollection", "Search", "SearchEntry", "SearchSettings"]
