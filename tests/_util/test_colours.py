import pytest

from passgate._util.colours import uncoloured


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K: x",
        "\x1b[?25l\x1b[31merror\x1b(B\x1b[m: x",
        "error: \x1b]8;;https://example.org/x\x07x\x1b]8;;\x1b\\",
    ],
)
def test_only_the_text_is_left(text):
    assert uncoloured(text) == "error: x"
