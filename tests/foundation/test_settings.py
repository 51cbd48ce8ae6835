import pytest

from jingu.platform.errors import Misconfigured
from jingu.platform.settings import Environment, LimitSettings, Settings
from jingu.platform.text import decode_file
from jingu.platform.values import read_typed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_environment_outranks_env_files_however_they_were_saved(tmp_path, monkeypatch, encoding):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.env").write_text("JINGU_WORKERS=3\nJINGU_MAX_CALLS=7\n")
    (tmp_path / ".env").write_bytes(
        'JINGU_WORKERS=4\r\nJINGU_RUN_TIMEOUT_S="2"\r\nJINGU_TOKEN=a${b}\r\n'.encode(encoding)
    )
    monkeypatch.setenv("JINGU_RUN_TIMEOUT_S", "1.5")
    monkeypatch.setenv("JINGU_MAX_CALLS", "")
    env = Environment.discover()
    limits = env.load(LimitSettings)
    assert (limits.timeout_s, limits.workers, limits.calls, env.load(Settings).token) == (1.5, 4, 7, "a${b}")


@pytest.mark.parametrize(
    ("name", "value"),
    [("JINGU_WORKERS", "many"), ("JINGU_RUN_TIMEOUT_S", "-1"), ("JINGU_RUN_TIMEOUT_S", "nan")],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(Misconfigured, match=name):
        Environment({name: value}).load(LimitSettings)


def test_a_value_may_be_spelled_in_several_ways():
    given = {"WORKERS": "１２", "MAX_CALLS": "+1_000", "RUN_TIMEOUT_S": ".5e1", "UNWALLED_RUNS": "On"}
    given["EXTRA_MODULES"] = "[a，b; c,]"
    limits = Environment({f"JINGU_{name}": value for name, value in given.items()}).load(LimitSettings)
    assert (limits.workers, limits.calls, limits.timeout_s, limits.unwalled_runs) == (12, 1000, 5, True)
    assert limits.extra_modules == ("a", "b", "c")


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("12", 12),
        ("True", True),
        ("None", None),
        ("[“a”, 2]", ["a", 2]),
        ("{'a': (1,)}", {"a": [1]}),
        ("1,000", "1,000"),
    ],
)
def test_typed_values_are_read_as_meant(typed, value):
    assert repr(read_typed(typed)) == repr(value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("余额 12 元", "gbk"),
        ("café crème", "cp1252"),
        ("a,b", "utf-16"),
        ("a,b,c", "utf-16-le"),
        ("é", "utf-8-sig"),
        ("hi", "utf-16-be"),
        ("name,city,expected\nJosé,São Paulo\0,1\nZoë,Köln,2\n", "utf-8"),
        ("price: £5", "cp1252"),
        ("你好", "gbk"),
        pytest.param("".join(f"{n},a long cell,{'是否'[n % 2]}\n" for n in range(300)), "gbk", id="table"),
        ("имя,город\nИван,Москва", "cp1251"),
        ("名前,都市\n田中,東京", "shift_jis"),
        ("name,n\n高雄,1\n", "big5"),
        ("name,n\n価格,1\n", "shift_jis"),
        ("姓名,城市\n張三,台北", "big5"),
        ('用 <meta charset="gbk"> 声明', "utf-8"),
    ],
)
def test_text_is_decoded_without_being_told_how(text, encoding):
    assert decode_file(text.encode(encoding), "a.txt", remedy="") == text
