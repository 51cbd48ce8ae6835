import pytest

from jingu.sandbox.pool import Sandbox


@pytest.fixture
async def sandbox():
    async with Sandbox() as box:
        yield box
