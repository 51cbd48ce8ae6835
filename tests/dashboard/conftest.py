import pytest

from tests.dashboard.visitor import Visitor


@pytest.fixture
async def stranger(jingu):
    return Visitor(jingu)


@pytest.fixture
async def owner(jingu):
    return await Visitor(jingu).logged_in()
