"""Peak memory of a server and its children while large and awkward files arrive over Telegram.

Run `python -m benchmarks.attachments` from the checkout, on Linux. Telegram and the model are stand-ins.
"""

import io
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from PIL import Image

from tests.harness import ServerProcess
from tests.media.files import docx, paragraph, pdf, picture
from tests.standins.model_server import ModelServer
from tests.standins.telegram import BotApi

MIB = 1 << 20


def photo():
    grain = Image.frombytes("RGB", (2000, 1500), random.Random(1).randbytes(9_000_000))
    grain.resize((8000, 6000)).save(saved := io.BytesIO(), "JPEG", quality=80)
    return saved.getvalue()


def long_pdf():
    noise = random.Random(1)
    line = b"BT /F 9 Tf 9 99 Td (" + b"some words " * 50 + b") Tj ET %"
    return pdf(*(line + noise.randbytes(16_000).hex().encode() for _ in range(1000)))


FILES = {
    "gbk.txt": lambda: "季度报告，已完成。\n".encode("gbk") * 1_000_000,
    "1000-pages.pdf": long_pdf,
    "unpacks-to-66-mb.pdf": lambda: pdf(b"0 0 m 1 1 l S\n" * 4_700_000),
    "unpacks-to-200-mb.docx": lambda: docx(paragraph("some words") * 4_600_000),
    "48-megapixels.jpg": photo,
    "4k-screenshot.png": lambda: picture((3840, 2160), mode="RGBA"),
    "144-megapixels.png": lambda: picture((12000, 12000), mode="1", colour=0),
}


def command(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()


def resident(pid):
    """MiB, summed over the process and its descendants. Shared pages count for each."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024
        children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        # Until a child has started its own program, it is its parent's memory under another id.
        return own + sum(resident(c) for some in children for c in some if command(c) != command(pid))
    return 0


def peak_until_answered(bot, pid, **message):
    before, peak, deadline = len(bot.sent), 0, time.monotonic() + 300
    bot.say(None, **message)
    while not any(not sent.text.startswith("I read only") for sent in bot.sent[before:]):
        assert time.monotonic() < deadline, "no answer came"
        peak = max(peak, resident(pid))
        time.sleep(0.01)
    return peak


def main():
    for provider in ("openai", "anthropic"):
        with (
            tempfile.TemporaryDirectory() as folder,
            BotApi() as bot,
            ModelServer() as model,
            ServerProcess(Path(folder, "home"), **bot.settings(), **model.settings(provider)) as server,
        ):
            pid = server.process.pid
            peak_until_answered(bot, pid, caption="Hello")
            print(f"{provider}: {resident(pid):.0f} MiB after a first answer")
            for name, make in FILES.items():
                file = bot.file(make(), file_name=name)
                peak = peak_until_answered(bot, pid, document=file, caption="What is this?")
                print(
                    f"  {name:24}{file['file_size'] / MIB:5.1f} MiB  peak {peak:3.0f} MiB  {bot.sent[-1].text[:90]}"
                )


if __name__ == "__main__":
    main()
