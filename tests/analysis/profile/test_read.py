from dataclasses import replace

import pytest

from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.flamegraph import flamegraph
from passgate.analysis.profile.folded import write_folded
from passgate.analysis.profile.hotspots import charged, functions
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.read import read_profile
from passgate.errors import InputError

NAME = "cc::(anonymous namespace)::Each<void (int), bool (*)(char)>::operator()"
FRAMES = f"\t1a {NAME}+0x1f (/a (copy)/libcc.so (deleted))\n\t2b [unknown] (/lib/libx.so)\n\t3c main (/bin/cc)\n\n"
STACK = ("main", "[libx.so]", NAME)


@pytest.fixture
def read(tmp_path):
    def reader(text, event=None):
        (tmp_path / "profile").write_bytes(text.encode())
        return read_profile(tmp_path / "profile", event)

    return reader


@pytest.mark.parametrize(
    ("header", "event", "seconds"),
    [
        ("cc 12 3.500:    2000000 cpu-clock: ", "cpu-clock", 0.004),
        ("my worker 2 12/13 [001] 3.500: 2000000 cpu-clock:uhH: ", "cpu-clock:uhH", 0.004),
        ("dd 12 cycles:", "cycles", None),
        (":-1 -1 [003] 3.5:   cycles:ppp: ", "cycles:ppp", None),
        ("cc 12 [000] 3.5: sched:sched_switch: prev_pid=12 ==> next_pid=0", "sched:sched_switch", None),
        ("cc 12 3.5: ", None, None),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n"), lambda t: t.replace("\t", "")])
def test_every_header_form(read, header, event, seconds, saved):
    profile = read(saved(f"{header}\n{FRAMES}" * 2))
    assert (profile.stacks, profile.event, profile.seconds) == ({STACK: 2}, event, seconds)
    assert profile.module(NAME) == "libcc.so"


def test_samples_without_call_chains(read):
    profile = read("   dd 1 2.0: 1000 cpu-clock:  4005 copy+0x1 (/bin/dd)\n" * 3 + "dd 1 2.1: 1000 cpu-clock:\n")
    assert profile.stacks == {("copy",): 3, ("[unknown]",): 1}


def test_cycles_convert_to_time_by_the_recorded_frequency(read):
    comment = "# event : name = cycles, , { sample_period, sample_freq } = 50, freq = 1\n"
    assert read(f"{comment}cc 1 2.0: 77 cycles:\n{FRAMES}").seconds == 0.02


def test_events_stay_apart_and_counters_follow_the_pass(read, tmp_path):
    inside = "\t1 cc::P::RunOnFunction (/cc)\n\t2 main (/cc)\n\n"
    text = "".join(
        f"cc 1 2.0: {period} {event}:\n{frames}"
        for event, period in [
            ("cpu_core/cycles/", 70),
            ("cpu_atom/cycles/", 30),
            ("instructions:u", 50),
            ("cpu-clock", 9),
        ]
        for frames in (inside, FRAMES)
    )
    profile = read(text)
    assert (profile.event, profile.samples, read(text, "instructions").samples) == ("cpu-clock", 2, 2)
    write_folded(profile, tmp_path / "out")
    assert focus(read_profile(tmp_path / "out"), "P").profile.counters == {"cycles": 100, "instructions": 50}
    with pytest.raises(InputError, match="Did you mean 'cpu-clock'"):
        read(text, "cpu-clok")


@pytest.mark.parametrize(
    ("weights", "counts", "seconds"),
    [
        ((200, 400), [200, 400], None),
        ((10101010, 30303030), [1, 3], 0.01010101),
        ((7000003, 14000006), [1, 2], None),
        ((30000001, 89000000), [1, 3], None),
    ],
)
def test_folded_weights_become_samples(read, weights, counts, seconds):
    profile = read("My profile\n\nmain;a b {}\r\nmain;c {}".format(*weights))
    assert (list(profile.stacks.values()), profile.seconds_per_sample) == (counts, seconds)


def test_folded_round_trip_and_a_stale_sidecar(tmp_path):
    profile = Profile({STACK: 20000, ("main",): 40000}, "cpu-clock", 0.001, {"main": "cc"})
    path = tmp_path / "out.folded"
    write_folded(profile, path)
    assert path.read_text() == f"main 40000\nmain;[libx.so];{NAME} 20000\n"
    assert read_profile(path) == profile
    write_folded(replace(profile, stacks={("a;b\nc",): 1}), path)
    assert read_profile(path).stacks == {("a:b c",): 1}
    path.write_text("main 3\n")
    assert (read_profile(path).seconds, len(read_profile(path).notes)) == (None, 1)


@pytest.mark.parametrize(("text", "cause"), [("dear\nreader\n", "not a profile"), ("a 1\nb 2\nc;d", "profile:3")])
def test_bad_input_names_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def samples(count, period, event, leaf):
    return f"cc 1 2.0: {period} {event}:\n\t1 {leaf} (/cc)\n\t2 P::run (/cc)\n\t3 main (/cc)\n\n" * count


def test_shares_go_by_period_and_counts_stay_counts(read, tmp_path):
    whole = read(samples(30, 1000, "cycles", "wake") + samples(10, 297_000, "cycles", "place"))
    write_folded(whole, tmp_path / "out")
    for profile in (whole, focus(whole, "P").profile, read_profile(tmp_path / "out")):
        assert [(f.name, f.self, f.self_pct) for f in functions(profile)[:2]] == [("place", 10, 99), ("wake", 30, 1)]
        assert [(h.name, h.charged, h.share_pct) for h in charged(profile)] == [("place", 10, 99), ("wake", 30, 1)]
        assert profile.samples == 40 and "99.0%" in flamegraph(profile, "")
    (tmp_path / "out.json").unlink()
    assert functions(read_profile(tmp_path / "out"))[0].self_pct == 99


@pytest.mark.parametrize(
    ("big", "small"),
    [
        ("cpu_core/cycles:Pu/", "cpu_atom/cycles:Pu/"),
        ("cpu_core/cycles/P", "cpu_atom/cycles/P"),
        ("armv8_cortex_a72/cycles/", "armv8_cortex_a53/cycles/"),
    ],
)
def test_one_event_on_two_kinds_of_core_is_one(read, big, small):
    text = samples(6, 50, big, "parse") + samples(3, 50, big, "place") + samples(5, 50, small, "place")
    assert [(f.name, f.self) for f in functions(read(text))[:2]] == [("place", 8), ("parse", 6)]
    assert [read(text, event).samples for event in ("cycles", big, small)] == [14, 9, 5]
