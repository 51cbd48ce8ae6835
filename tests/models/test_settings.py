"""Settings and prices. Nothing here makes a call."""

import subprocess
import sys

import pytest

from jingu.platform.errors import Misconfigured
from jingu.platform.models import ModelSettings
from jingu.platform.models.prices import Prices
from jingu.platform.models.settings import Lineup
from jingu.platform.models.types import Usage


@pytest.fixture
def lineup(environment):
    return lambda **values: Lineup(environment(**values).load(ModelSettings))


async def price(target, usage):
    prices = Prices({})
    await prices.load(target)
    return prices.cost(target, usage)


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
async def test_a_key_alone_gives_two_remote_models_with_prices(lineup, variable):
    models = lineup(**{variable: "sk-123456"})
    [cheap], [strong] = models.tiers.values()
    assert 0 < await price(cheap, Usage(1000, 100)) < await price(strong, Usage(1000, 100))
    assert await price(strong, Usage(1000, 100, cache_read=900)) < await price(strong, Usage(1000, 100))
    assert models.choose("cheap", private=True) == []


@pytest.mark.parametrize(
    ("url", "model", "known"),
    [
        ("https://api.deepseek.com/v1", "deepseek-chat", True),
        ("https://models.example.com/v1", "gpt-5.4", False),
        ("https://api.openai.com/v1", "not-yet-made", False),
    ],
)
async def test_a_price_belongs_to_the_server_and_not_the_name(lineup, url, model, known):
    [target] = lineup(OPENAI_BASE_URL=url, JINGU_MODEL_CHEAP=f"openai:{model}").everything
    assert (await price(target, Usage(1000, 100)) is not None) == known


async def test_a_base_url_and_one_model_serve_both_tiers(make_models):
    models = await make_models(
        OPENAI_BASE_URL="http://localhost:11434/v1", JINGU_MODEL_STRONG="OpenAI:Qwen3:8b"
    )
    assert models.describe() == {"cheap": ["openai:Qwen3:8b"], "strong": ["openai:Qwen3:8b"]}
    assert models.available(private=True)


async def test_a_placeholder_key_is_not_masked_out_of_prompts(make_models):
    models = await make_models(JINGU_LOCAL_BASE_URL="http://localhost:11434/v1", JINGU_LOCAL_API_KEY="ollama")
    assert models.platform.mask("I run Ollama") == "I run Ollama"


@pytest.mark.parametrize(
    ("host", "model", "local"),
    [
        ("[::1]:8080", "m", True),
        ("192.168.1.5", "m", True),
        ("ollama:11434", "m", True),
        ("host.docker.internal", "m", True),
        ("8.8.8.8", "m", False),
        ("localhost.example.com", "m", False),
        ("localhost", "gpt-oss:120b-cloud", False),
    ],
)
def test_a_model_is_local_by_its_address(lineup, host, model, local):
    models = lineup(JINGU_LOCAL_BASE_URL=f"http://{host}/v1", JINGU_LOCAL_MODEL=model)
    assert bool(models.choose("strong", private=True)) == local


def test_a_pasted_route_is_taken_for_its_base(lineup):
    models = lineup(OPENAI_BASE_URL="http://a/v1/chat/completions", ANTHROPIC_BASE_URL="http://b/v1/")
    assert [endpoint.url for endpoint in models.endpoints.values()] == ["http://b", "http://a/v1"]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("JINGU_MODEL_CHEAP", "gpt-5.4"),
        ("JINGU_MODEL_CHEAP", "qwen3:8b"),
        ("JINGU_MODEL_STRONG", "openai:"),
        ("JINGU_MODEL_STRONG", "anthropic:with-no-key"),
        ("JINGU_LOCAL_MODEL", "with-no-server"),
        ("OPENAI_BASE_URL", "localhost:11434"),
        ("ANTHROPIC_BASE_URL", "http://localhost:port"),
        ("OPENAI_API_KEY", "sk-…"),
        ("JINGU_LOCAL_PROVIDERS", "ollama"),
        ("JINGU_MODEL_PRICES", "openai:m=cheap"),
        ("JINGU_DAILY_CAP_USD", "-1"),
    ],
)
def test_a_bad_setting_is_named(lineup, variable, value):
    with pytest.raises(Misconfigured, match=variable):
        lineup(**{"OPENAI_API_KEY": "sk-123456", variable: value})


def test_importing_the_package_loads_no_sdk():
    code = (
        "import sys, jingu.platform.models; print({'openai', 'anthropic', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
