"""Each file in broken_flows is named for its mistake, and ends in a comment with the exact message."""

from pathlib import Path

import pytest

from passgate.engine.definition import Flow
from passgate.engine.flow.loader import load_flow
from passgate.errors import InputError
from tests.engine.flows import ROUNDS


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("broken_flows").iterdir()), ids=lambda path: path.stem)
def test_a_broken_flow_gets_its_message(path):
    with pytest.raises(InputError) as caught:
        load_flow(path)
    assert f"# {caught.value}".replace(f"{path.parent}/", "") == path.read_text().splitlines()[-1]


def test_a_flow_saved_on_windows_is_the_same_flow_and_survives_freezing(tmp_path):
    path = tmp_path / "flow.yaml"
    path.write_text(ROUNDS)
    flow = load_flow(path)
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(ROUNDS.replace("\n", "\r\n").encode(encoding))
        assert load_flow(path) == flow
    assert Flow.thaw(flow.freeze()) == flow


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name: 慢".encode("gbk"), "not UTF-8"),
        (b"#" * (1 << 20) + b"\n", "limit of 1 MiB"),
        (b"steps: " + b"[" * 100_000, "limit of 32 levels|nesting depth"),
        (b"steps: " + b"[" * 40 + b"]" * 40, "limit of 32 levels"),
        (b"steps: [" + b"a," * 501 + b"]", "limit of 500"),
    ],
    ids=["gbk", "large", "bottomless", "deep", "long"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, content, message):
    (tmp_path / "flow.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_flow(tmp_path / "flow.yaml")
