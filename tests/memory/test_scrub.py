import pytest

from jingu.memory.scrub import scrub

DROPPED = [
    ("ring {} tonight", "+44 20 7946 0958"),
    ("it is {}.", "+1 (415) 555-0132"),
    ("it is {}", "(415) 555-0132"),
    ("try {}, or not", "415-555-0132"),
    ("try {}", "415.555.0132"),
    ("try {}", "020 7946 0958"),
    ("essaie {}", "06 12 34 56 78"),
    ("my phone number is {}", "4155550132"),
    ("call me at {}", "555 0132"),
    ("我的手机是{}，记一下", "13812345678"),
    ("找{}吧", "138-1234-5678"),
    ("找{}吧", "+86 138 1234 5678"),
    ("找{}吧", "１３８１２３４５６７８"),
    ("打{}", "010-62345678"),
    ("电话：{}", "62345678"),
    ("是{}。", "11010519491231002X"),
    ("是{}。", "110105 19491231 002x"),
    ("护照号码是{}", "E12345678"),
    ("it is {}", "078-05-1120"),
    ("it is {}", "QQ 12 34 56 C"),
    ("it is {}", "A123456(7)"),
    ("passport no. {}", "533380006"),
    ("pay with {} please", "4111 1111 1111 1111"),
    ("pay with {} 12/29", "4111-1111-1111-1111"),
    ("pay with {}", "378282246310005"),
    ("卡号{}", "6222021234567890123"),
    ("to {} today", "GB82 WEST 1234 5698 7654 32"),
    ("use {}", "sk-proj-" + "aB3" * 12),
    ("用{}吧", "ghp_" + "aB3" * 12),
    ("use {}", "123456789:" + "aB3" * 12),
    ("Authorization: Bearer {}", "abc123def456"),
    ("MY_API_KEY={}", "0f3a" * 8),
    ("my password is {}.", "hunter22"),
    ("密码是{}", "abc12345"),
    ("mongodb://me:{}@db/x", "swordfish"),
]
KEPT = [
    "on 2026-12-25 10:30, 25.12.2026, 01-02-2026 1030, 20261225 or 2026年12月25日",
    "call me on 2026-12-25",
    "call at 10:30",
    "the phone costs 1299.00, the house $13812345678 or 13800000000元, and 1,234,567.89 in all",
    "up +12345678.90, at +37.7749295",
    "Python 3.11.4, Chrome 120.0.6099.109, Windows 10.0.19045.3803, v2026.10.19",
    "192.168.100.200 and 10.0.0.1:8080",
    "in 2021 2022 2023 2024",
    "at 1766655346 or 1766655346123, order 123456789012, ISBN 978-3-16-148410-0",
    "commit 085b254f0a1c2d3e4f5061728394a5b6c7d8e9f0, 550e8400-e29b-41d4-a716-446655440000",
    "pi is 3.141592653589793",
    "the token is expired, my password manager is fine, and sk-learn-is-a-library-i-use",
    "we ran 100 200 3000 times",
]


@pytest.mark.parametrize(("sentence", "secret"), DROPPED)
def test_it_is_dropped_and_the_sentence_stays(sentence, secret):
    assert scrub(sentence.format(secret)) == sentence.format("[removed]")


@pytest.mark.parametrize("text", KEPT)
def test_dates_prices_and_versions_stay(text):
    assert scrub(text) == text
