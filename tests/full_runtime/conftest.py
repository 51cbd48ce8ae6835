import pytest

from jingu.sandbox.pool import Sandbox


@pytest.fixture(autouse=True)
def walls_stand():
    if problem := Sandbox().full_problem():
        pytest.skip(problem)


@pytest.fixture
async def jingu(make_jingu, shared_cache):
    return await make_jingu(**shared_cache)
