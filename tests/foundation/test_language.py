import ast
from pathlib import Path
from string import Formatter

import pytest

import jingu
from jingu.platform.errors import Misconfigured
from jingu.platform.language.catalogue import LANGUAGES, translations
from tests.agent.scripts import add_tool, call, script

_ARGUMENT = {"tr": 0, "mark": 0, "tr_count": 2}


def marked_messages():
    """Yields each marked message, with the fields that its call fills in, or None for a constant."""
    for path in sorted(Path(jingu.__file__).parent.rglob("*.py")):
        if "jingu.platform.language" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in _ARGUMENT:
                text = node.args[_ARGUMENT[name]]
                assert not isinstance(text, ast.JoinedStr), f"{path}:{node.lineno} translates an f-string"
                given = {keyword.arg for keyword in node.keywords} | ({"n"} if name == "tr_count" else set())
                if isinstance(text, ast.Constant):
                    yield text.value, None if name == "mark" else given


def test_what_an_approval_asks_is_marked():
    for path in Path(jingu.__file__).parent.rglob("*.py"):
        if "Risk(" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Risk" and node.args[1:]:
                asked = node.args[1]
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "summary":
                asked = node.value
            else:
                continue
            if isinstance(asked, ast.Constant | ast.JoinedStr):
                parts = [part.value for part in getattr(asked, "values", [asked])]
                assert not any(str(p).strip(" ():") for p in parts if isinstance(p, str)), (
                    f"{path}:{node.lineno}"
                )


def fields(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("language", sorted(LANGUAGES.keys() - {"en"}))
def test_every_marked_message_has_a_translation_with_the_same_fields(language):
    marked, catalogue = list(marked_messages()), translations(language)
    assert {text for text, _ in marked} == catalogue.keys()
    for text, given in marked:
        assert fields(catalogue[text]) == fields(text), text
        assert given in (None, fields(text)), text


async def test_the_command_outranks_the_setting_which_outranks_what_the_owner_writes(make_jingu, model):
    async def after(*messages):
        for message in messages:
            await jingu.chat(message)
        return "zh" if "中文" in (await jingu.chat("/language"))["text"] else "en"

    model.reply = lambda request: "OK"
    jingu = await make_jingu(**model.settings())
    assert await after("What does 你好 mean?", "これは日本語の文章です") == "en"
    assert await after("帮我看看 docker compose logs", "ok", "https://example.org/a/b") == "zh"
    await jingu.restart(**model.settings())
    assert await after() == "zh"
    assert await after("Back to English now") == "en"
    await jingu.restart(**model.settings(), JINGU_LANGUAGE="zh_CN.UTF-8")
    assert await after("This is still English") == "zh"
    assert await after("/language English", "你好") == "en"
    assert "/language zh" in (await jingu.chat("/language klingon"))["text"]
    assert await after("/language auto") == "zh"
    with pytest.raises(Misconfigured, match="JINGU_LANGUAGE"):
        await jingu.restart(JINGU_LANGUAGE="klingon")


async def test_an_approval_is_asked_and_answered_in_chinese(make_jingu, model):
    jingu = await make_jingu(**model.settings())
    launches = add_tool(jingu, "launch")
    for typed, ran in (("不要", 0), ("批准", 1), ("好的。", 2)):
        script(model, call("launch", text="x"), "好了")
        asked = await jingu.chat("请发射吧")
        assert asked["text"].startswith("批准这个操作吗？")
        assert [choice["label"] for choice in asked["pending"][0]["choices"]][:2] == ["批准", "拒绝"]
        await jingu.chat(typed)
        assert len(launches) == ran
    script(model, call("shell", command="true"), "好了")
    assert "运行命令：true" in (await jingu.chat("请运行这个命令"))["text"]
    assert "每周的周一 09:00" in (await jingu.chat("/schedule 每周一早上9点：倒垃圾"))["text"]
    assert "列出待办" in (await jingu.chat("/help"))["text"]
