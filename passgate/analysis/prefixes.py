"""Taking off what CI, containers and launchers put before each line of a program's output."""

from __future__ import annotations

import re

_MOST_STREAMS = 4096  # readers keep state for each, so any more share one
_MOST_LAYERS = 8

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_DAY = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [ \d]?\d"
_CTIME = rf"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) {_DAY} {_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}"
_GAP = r"(?:[ \t]|$)"  # one blank only, since the program's own indentation has a meaning

# A group holds the name of the stream. `tag` ends in a colon, after which some launchers put a space.
_LAYER = re.compile(
    "|".join(
        (
            rf"(?:{_DATE}|{_DAY} {_CLOCK}) [\w.-]+ ([\w.@/-]+\[\d+\]):{_GAP}",  # syslog, journalctl
            rf"{_DATE}(?: \d\d[OE][ +]| (?:stdout|stderr) [FP]{_GAP}|{_GAP})",  # GitLab; Kubernetes; most CI
            rf"\[{_CLOCK}\][ A-Za-z]?:\t(?: ?\[Step \d+/\d+\]{_GAP})?",  # TeamCity
            rf"\[(?:{_DATE}|{_CTIME}|{_CLOCK}| *\d+\.\d{{3,9}})\]:?{_GAP}",  # Jenkins, dmesg
            rf"{_CTIME}(?:{_GAP}|(?=\[))",  # mpirun --timestamp-output
            rf"(?:(?:{_DAY} )?{_CLOCK}|1\d{{9}}\.\d{{3,9}}){_GAP}",  # ts, Jenkins
            r"\x1b_bk;t=\d+\x07",  # Buildkite
            rf"(#\d+) \d+\.\d{{1,3}}{_GAP}",  # docker buildx
            r"(\[rank\d+\]): ?",  # PyTorch
            r"(?P<tag>\[[\w@.-]+,\d+\]|\[\d+\](?=<)|\[[A-Za-z_]+\d+\])(?:<std(?:out|err|diag)>)?:",  # mpirun, torchrun
            rf"(\[\d+\]|\[pod/[\w./-]+\]){_GAP}",  # mpiexec -prepend-rank; kubectl logs --prefix
            rf" {{0,2}}(\d{{1,6}}):{_GAP}",  # ctest --verbose, srun --label
            rf"(\([\w.:]{{0,80}} ?pid=\d+(?:, ip=[\d.]+)?\)){_GAP}",  # Ray, vLLM
            rf"([a-z][\w.-]{{0,80}}+) ++\|{_GAP}",  # docker compose
            rf"([^\t]{{1,120}}+)\t[^\t]{{1,120}}+\t\ufeff?{_DATE}{_GAP}",  # gh run view --log
        )
    )
)
# Far cheaper than the forms above, and true of few other lines.
_MAY_BEGIN = re.compile(r"[\d#(\x1b]|\[[^\]]{1,200}+(?<=[\dZC])|\[pod/| {1,2}\d|[A-Z][a-z]{2} [ \dA-Z]").match


class Prefixes:
    """Splits the lines of one log, in order. Prefixes may nest, as with ctest in Docker in CI."""

    def __init__(self) -> None:
        self._streams: set[str] = set()
        self._unspaced: set[str] = set()

    def split(self, line: str) -> tuple[str, str]:
        """The stream (a rank, test or container; empty if the prefix names none) and the program's own text.

        Streams interleave, so a reader must keep apart whatever it gathers from more than one line.
        """
        if not (_MAY_BEGIN(line) or "|" in line or "\t" in line):
            return "", line
        stream = ""
        for _ in range(_MOST_LAYERS):
            if not (layer := _LAYER.match(line)):
                break
            line = line[layer.end() :]
            if layer.lastindex:
                stream += layer[layer.lastindex] + " "
            if layer.lastgroup:
                line = self._after_tag(stream, line)
        if stream and stream not in self._streams:
            if len(self._streams) == _MOST_STREAMS:
                return "others", line
            self._streams.add(stream)
        return stream, line

    def _after_tag(self, stream: str, text: str) -> str:
        """A space is the launcher's only if every line has it. Open MPI 5 writes one, and Open MPI 4 does not."""
        if text.startswith(" "):
            return text if stream in self._unspaced else text[1:]
        if text.strip() and len(self._unspaced) < _MOST_STREAMS:
            self._unspaced.add(stream)
        return text
