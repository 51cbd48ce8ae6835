from datetime import datetime

import pytest

from tests.standins.smtp import Mailbox

DIVIDE = "def run(a: int, b: int) -> float:\n    return a / b\n"


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def mailbox():
    with Mailbox("smtp+starttls") as mailbox:
        yield mailbox
