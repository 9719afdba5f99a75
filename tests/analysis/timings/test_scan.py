import re
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.timings import _scan

NEEDLES = _scan.Needles(with_rare_start=(b"one word",), with_rare_byte=((b"size", b"z"),), near_others=(b"near",))
LINES = st.lists(
    st.lists(st.sampled_from(["one word", "size", "near", "z", "one wo", " ", "é"]), max_size=6).map("".join)
)


@given(lines=LINES, chunk=st.integers(1, 200))
def test_it_finds_what_a_plain_loop_finds_wherever_chunks_end(tmp_path_factory, lines, chunk):
    path = tmp_path_factory.getbasetemp() / "scan.log"
    path.write_text("\n".join(lines), encoding="utf-8")
    scanner = _scan.Scanner(path, NEEDLES)
    with mock.patch.object(_scan, "CHUNK_BYTES", chunk):
        found = list(scanner.all_lines())
    assert found == [line for line in lines if any(word in line for word in ("one word", "size", "near"))]


def test_a_line_with_no_end_is_not_kept_whole(tmp_path):
    (tmp_path / "a").write_bytes(b"one word" * 400_000)
    scanner = _scan.Scanner(tmp_path / "a", NEEDLES)
    [line] = list(scanner.all_lines())
    assert len(line) <= 2 * _scan.LINE_BYTES


@given(lines=LINES, shift=st.integers(0, 7), bytes_per_miss=st.sampled_from([1, 50, 10_000]))
def test_a_sweep_finds_a_word_at_every_alignment_and_only_inside_its_bounds(lines, shift, bytes_per_miss):
    before = b"one word" + b"." * shift + b"\n"
    inside = "".join(f"{line}\n" for line in lines).encode()
    with mock.patch.object(_scan, "_BYTES_PER_MISS", bytes_per_miss):
        found = _scan._sweep(bytearray(before + inside + b"one word"), b"one word", len(before), len(before + inside))
    assert sorted(found) == [len(before) + match.start() for match in re.finditer(b"one word", inside)]
