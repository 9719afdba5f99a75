import mmap
import re
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.timings import _scan
from passgate.analysis.timings._pypto_process import Process
from tests.analysis.timings.logs import messages, prefixed

WORDS = (b"one word", b"size", b"near")
PIECES = ["one word", "size", "near", "z", "word", "one wo", " ", "é", "\0", "\r"]
LINES = st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))


def found_in(path):
    return "".join(_scan.Scanner(path, WORDS).all_text()).splitlines()


@given(lines=LINES, chunk=st.integers(1, 200))
def test_it_finds_what_a_plain_loop_finds_wherever_chunks_end(tmp_path_factory, lines, chunk):
    path, text = tmp_path_factory.getbasetemp() / "scan.log", "\n".join(lines)
    path.write_bytes(text.encode())
    with mock.patch.object(_scan, "CHUNK_BYTES", chunk):
        found = found_in(path)
    assert found == [line.replace("\0", " ") for line in text.splitlines() if re.search("one word|size|near", line)]


@given(lines=LINES, padding=st.integers(0, 40))
def test_a_mapped_file_gives_the_same_lines(tmp_path_factory, lines, padding):
    path = tmp_path_factory.getbasetemp() / "mapped.log"
    path.write_bytes(b"\n" * (mmap.ALLOCATIONGRANULARITY - padding) + "\n".join(lines).encode())
    with mock.patch.object(_scan, "MAPPED_BYTES", mmap.ALLOCATIONGRANULARITY):
        assert "".join(_scan.Scanner(path, WORDS, never_shrinks=True).all_text()).splitlines() == found_in(path)


def test_a_line_with_no_end_is_not_kept_whole(tmp_path):
    (tmp_path / "a").write_bytes(b"one word" * 400_000)
    [line] = found_in(tmp_path / "a")
    assert len(line) <= 2 * _scan.LINE_BYTES


@given(st.data())
def test_lines_that_are_read_together_mean_what_they_mean_one_by_one(data):
    said = [*prefixed(messages({"f": 10, "g": 20})), *prefixed(messages({"f": 30}), tid=8)]
    said += [line.replace("-03-", "-13-") for line in said[:8]]
    spans = data.draw(st.lists(st.tuples(st.integers(0, len(said)), st.integers(1, 12)), max_size=8))
    lines = [line for start, count in spans for line in said[start : start + count]]
    together, apart = Process(5), Process(5)
    together.feed_all("".join(lines))
    for line in lines:
        apart.feed(line.rstrip("\n"))
    assert together == apart
