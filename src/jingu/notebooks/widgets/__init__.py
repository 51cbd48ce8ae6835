"""The widgets, by the `%skill` command that shows each. Only this package needs ipywidgets."""

from collections.abc import Callable

from jingu.client import Client
from jingu.notebooks.widgets.base import Panel
from jingu.notebooks.widgets.chart import SuccessChart
from jingu.notebooks.widgets.form import Form
from jingu.notebooks.widgets.review import ChangeReview, Questions
from jingu.notebooks.widgets.runs import RunBrowser

PANELS: dict[str, Callable[[Client, str], Panel]] = {
    "form": Form,
    "runs": RunBrowser,
    "changes": ChangeReview,
    "decisions": Questions,
    "chart": SuccessChart,
}
