"""The Feishu and Lark channel. Only the long connection needs the `feishu` extra."""

from jingu.channels.feishu.api import probe
from jingu.channels.feishu.channel import Feishu
from jingu.channels.feishu.long_connection import load_frames
from jingu.channels.feishu.settings import FeishuSettings
from jingu.channels.feishu.webhook import mount_webhook

__all__ = ["Feishu", "FeishuSettings", "load_frames", "mount_webhook", "probe"]
