import pytest

from jingu.platform.errors import Misconfigured, Unavailable
from jingu.platform.media import Transcriber, Unreadable
from jingu.platform.models import CapReached, ModelSettings
from jingu.platform.models.spend import Spend
from tests.contexts import PRIVATE, PUBLIC
from tests.standins.transcription import Transcription, clip


@pytest.fixture
def ears():
    with Transcription() as service:
        yield service


@pytest.fixture
def listening(make_platform):
    async def make(**values):
        platform = await make_platform(**values)
        spend = Spend(platform, platform.env.load(ModelSettings))
        return Transcriber(platform, spend).transcribe, spend

    return make


async def test_openais_settings_serve_by_default_and_reported_tokens_are_counted(ears, listening):
    ears.usage = {"type": "tokens", "input_tokens": 70, "output_tokens": 7}
    transcribe, spend = await listening(OPENAI_BASE_URL=ears.url, OPENAI_API_KEY="sk-openai")
    assert await transcribe(PUBLIC, "voice.oga", clip("你好")) == "你好"
    assert ears.requests == [{"model": "gpt-transcribe", "authorization": "Bearer sk-openai"}]
    today = await spend.today()
    assert (today["unpriced_tokens"], today["reserved_tokens"]) == (77, 0)


async def test_another_server_gets_no_openai_key_and_its_price_counts_up_to_the_cap(ears, listening):
    transcribe, spend = await listening(
        OPENAI_API_KEY="sk-openai",
        JINGU_TRANSCRIPTION_URL=f"{ears.url}/audio/transcriptions/",
        JINGU_TRANSCRIPTION_MODEL="whisper",
        JINGU_TRANSCRIPTION_USD_PER_MINUTE=1,
    )
    await transcribe(PUBLIC, "voice", clip("hi"), seconds=90)
    with pytest.raises(CapReached):
        await transcribe(PUBLIC, "voice", clip("hi"), seconds=90)
    assert ears.requests == [{"model": "whisper", "authorization": None}]
    assert (await spend.days(1))[0]["by_purpose"]["transcription"]["cost"] == 1.5


@pytest.mark.parametrize("trusted", ["", "none", "local"])
async def test_a_private_clip_goes_only_to_a_server_that_counts_as_local(ears, listening, trusted):
    transcribe, _ = await listening(
        JINGU_TRANSCRIPTION_URL=ears.url, OPENAI_BASE_URL=ears.url, JINGU_LOCAL_PROVIDERS=trusted
    )
    if trusted:
        with pytest.raises(Misconfigured, match="private"):
            await transcribe(PRIVATE, "voice", clip("hi"))
        assert ears.requests == []
    else:
        assert await transcribe(PRIVATE, "voice", clip("hi")) == "hi"


async def test_each_failure_names_its_cause_and_costs_nothing(ears, listening):
    transcribe, spend = await listening(**ears.settings(), JINGU_TRANSCRIPTION_API_KEY="key-123456")
    for failure, kind, cause in [
        ((401, "Bad key key-123456"), Misconfigured, r"Bad key \[secret\].*API_KEY"),
        ((400, "No such model"), Misconfigured, "JINGU_TRANSCRIPTION_MODEL"),
        ((400, "Audio is too short"), Unreadable, "too short"),
        ((503, "Busy"), Unavailable, "Busy"),
    ]:
        ears.failures.append(failure)
        with pytest.raises(kind, match=cause):
            await transcribe(PUBLIC, "voice", clip("hi"))
    today = await spend.today()
    assert (today["calls"], today["tokens"], today["reserved_tokens"]) == (4, 0, 0)
    with pytest.raises(Unreadable, match="no words"):
        await transcribe(PUBLIC, "voice", clip(" "))
    with pytest.raises(Unreadable, match="not supported"):
        await transcribe(PUBLIC, "voice.amr", b"#!AMR\n")


@pytest.mark.parametrize(("url", "cause"), [("", "OPENAI_API_KEY"), ("localhost:8000", "must be a URL")])
async def test_without_a_server_the_remedy_is_named(listening, url, cause):
    transcribe, _ = await listening(JINGU_TRANSCRIPTION_URL=url)
    with pytest.raises(Misconfigured, match=cause):
        await transcribe(PUBLIC, "voice", clip("hi"))
