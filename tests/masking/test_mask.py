import json
import os
import shlex
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.engine.flow.loader import built_in_flows, load_flow
from passgate.engine.store.secrecy import blank, flow_without_secrets
from passgate.masking.files import mask_folder
from passgate.masking.finding import is_distinct, secrets_in
from passgate.masking.mask import Mask, Stream

WORD = "made-up-4711"
HUB_TOKEN = "hf_" + "aB3" * 12


@pytest.mark.parametrize(
    "given",
    [
        *({name: WORD} for name in ("HF_TOKEN", "PGPASSWORD", "DB_PASS", "apiKey", "OBS_SK", "NIX_CACHE_TOKEN")),
        {"workload.env": {"AWS_SECRET_ACCESS_KEY": WORD}},
        {"credentials": {"hub": WORD}},
        {"PIP_INDEX_URL": f"https://me:{WORD}@example.org/simple"},
        ["curl", "--token", WORD, "--verbose"],
        ["tool", f"--api-key={WORD}"],
        f"API_TOKEN={WORD} make; echo done",
        f"cmake -DHUB_TOKEN='{WORD}' .",
        f"tool --password {WORD}|cat",
        f'curl -H "Authorization: Bearer {WORD}" "https://example.org/?a=1&access_token={WORD}&b=2"',
    ],
)
def test_what_is_a_secret(given):
    assert secrets_in(given) == {WORD}


@pytest.mark.parametrize(
    "given",
    [
        {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "4096", "TOKEN_BUDGET": "1000000", "USE_AUTH": "true"},
        {"EOS_TOKEN": "<|endoftext|>", "TOKENIZER": "bert-base-uncased", "GIT_AUTHOR_NAME": "Some Author"},
        {"SIGNING_KEY": "/etc/team.pem", "TOKEN_FILE": "secrets/hub", "SSH_AUTH_SOCK": "/tmp/a", "PWD": "/work"},
        {"pass": "RemoveRedundantOp", "LLVM_PASS": "loop-unroll2", "key": "total_us", "CACHE_KEY": "a1b2c3" * 5},
        ["opt", "--pass", "Mem2Reg", "--token", "--verbose", "--max-tokens", "16384"],
        'tool --token "$HF_TOKEN" --secret={{ params.secret }}; TOKEN=$(cat x) git clone https://me:${PW}@host/a',
        "ssh://git@example.org:22/a http://localhost:80/a@b",
    ],
)
def test_what_is_not(given):
    assert secrets_in(given) == set()


@pytest.mark.parametrize("name", built_in_flows())
def test_the_built_in_flows_are_recorded_as_they_are(name):
    frozen = load_flow(built_in_flows()[name]).freeze()
    assert flow_without_secrets(frozen, blank) == frozen


def test_short_and_plain_words_are_not_searched_for():
    assert list(filter(is_distinct, ["test", "1234", "postgres", "Password", "hunter2", WORD])) == ["hunter2", WORD]


def test_other_spellings_and_the_lines_of_a_key():
    odd, key = 'it\'s "a"/b&c', "-----BEGIN KEY-----\nAAAAB3NzaC1yc2EAAAAD\nQABAAABgQC7vbqajDhA1\n-----END KEY-----"
    mask = Mask([odd, key])
    assert [mask.text(each) for each in (json.dumps(odd), shlex.quote(odd), quote(odd, safe=""))] == [
        '"***"',
        "'***'",
        "***",
    ]
    assert mask.text(key.replace("\n", "\r\n")).split("\r\n")[1:3] == ["***", "***"]


PARTS = [WORD, WORD + "-and more", "two words 1", " https://me:pw@host ", f" {HUB_TOKEN} ", "made", "\n", "x" * 1021]


@given(st.lists(st.sampled_from(PARTS), max_size=8), st.integers(1, 40))
def test_a_stream_is_masked_alike_however_it_is_cut(parts, size):
    mask, data = Mask(PARTS[:3]), "".join(parts).encode()
    stream = Stream(mask)
    out = b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) + stream.end()
    assert out == mask.data(data)
    assert not any(secret in out.decode() for secret in (WORD, "words", ":pw@", HUB_TOKEN))


def test_a_folder_keeps_its_builds_and_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", WORD)
    out, users = tmp_path / "out", tmp_path / "users.txt"
    kept = {"app": f"\0{WORD}", "install/a.txt": WORD, "site/url.py": "'http://user:pass@host'"}
    for name, text in (kept | {"a.sh": f"echo {WORD}", "deep/a.log": "http://user:pass@host"}).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text)
    (out / "a.sh").chmod(0o750)
    users.write_text(WORD)
    (out / "soft").symlink_to(users)
    os.link(users, out / "hard")
    os.mkfifo(out / "pipe")
    mask_folder(out, leave=["install"])
    changed = {"a.sh": "echo ***", "deep/a.log": "http://user:***@host", "hard": "***", "soft": WORD}
    assert {name: (out / name).read_text() for name in kept | changed} == kept | changed
    assert (out / "a.sh").stat().st_mode & 0o777 == 0o750
