from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.timings import _scan

NEEDLES = _scan.Needles(anywhere=(b"one",), with_rare_byte=((b"size", b"z"),), near_others=(b"near",))
LINES = st.lists(st.lists(st.sampled_from(["one", "size", "near", "z", "on", " ", "é"]), max_size=6).map("".join))


@given(lines=LINES, chunk=st.integers(1, 200))
def test_it_finds_what_a_plain_loop_finds_wherever_chunks_end(tmp_path_factory, lines, chunk):
    path = tmp_path_factory.getbasetemp() / "scan.log"
    path.write_text("\n".join(lines), encoding="utf-8")
    scanner = _scan.Scanner(path, NEEDLES)
    with mock.patch.object(_scan, "CHUNK_BYTES", chunk):
        found = [*scanner.new_lines(), *scanner.last_line()]
    assert found == [line for line in lines if any(word in line for word in ("one", "size", "near"))]


def test_a_line_with_no_end_is_not_kept_whole(tmp_path):
    (tmp_path / "a").write_bytes(b"one" * 1_000_000)
    scanner = _scan.Scanner(tmp_path / "a", NEEDLES)
    [line] = [*scanner.new_lines(), *scanner.last_line()]
    assert len(line) <= 2 * _scan.LINE_BYTES
