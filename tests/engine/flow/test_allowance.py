"""No template works without end, and no flow can hang `runs` or `abort`."""

import pytest

from passgate.engine.flow import allowance, expressions
from passgate.engine.flow.names import FactNames

LOOPS = "{% for i in range(50000) %}{% for j in range(50000) %}{% endfor %}{% endfor %}"
HUGE = 10**11


def doubled(start, twice, use="{{ n.x | length }}"):
    return f"{{% set n = namespace(x={start}) %}}{{% for i in range(60) %}}{{% set n.x = {twice} %}}{{% endfor %}}{use}"


@pytest.mark.parametrize(
    "template",
    [
        LOOPS,
        "{% set r = range(99999) %}{% for i in r %}{% for j in r if false %}{% endfor %}{% endfor %}",
        "{% for i in [1, 1] recursive %}{{ loop([1, 1]) if loop.depth < 50 }}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
        "{% for i in range(99999) %}" + "x" * 9999 + "{% endfor %}",
        "{% set r = range(99999) | list %}{% for i in r %}{% if -1 in r %}{% endif %}{% endfor %}",
        "{% set r = range(99999) | list %}{% for i in r %}{% if r[1:] %}{% endif %}{% endfor %}",
        "{{ range(99999) | select('in', range(99999) | list) | length }}",
        doubled("'x'", "n.x ~ n.x"),
        doubled("[1]", "n.x + n.x"),
        doubled("3", "n.x * n.x"),
        doubled("[]", "[n.x, n.x]", "{{ n.x }}"),
        doubled("()", "(n.x, n.x)", "{{ {n.x: 1} | length }}"),
        doubled("'\"'", "n.x | tojson"),
        *(
            "{{ " + expression + " }}"
            for expression in [
                *(f"'x' | {name}({HUGE})" for name in ("center", "indent", "slice")),
                *(f"'\t'.{name}({HUGE})" for name in ("center", "ljust", "rjust", "zfill", "expandtabs")),
                *(f"'x' | center(width={HUGE})", f"['x'] | map('center', {HUGE})", f"[1] | batch({HUGE}, 0)"),
                *(f"'%{HUGE}d' % 1", f"'%*d' % ({HUGE}, 1)", f"'%{HUGE}d' | format(1)", f"'%(a){HUGE}s' % dict(a=1)"),
                *(f"'{{:{HUGE}}}'.format(1)", f"'{{:{{}}}}'.format(1, '{HUGE}')", f"[1] | tojson(indent={HUGE})"),
                *(f"1 | round(-{HUGE})", f"(1).to_bytes({HUGE}, 'big')", "('{0}' * 99999).format('x' * 999999)"),
                *("range(99999) | join('x' * 999999)", "('x' * 999999).join('y' * 999999)"),
                *("('x' * 999999) | replace('x', 'y' * 999999)", "('x' * 999999).replace('', 'y' * 999999)"),
                *("('x' * 999999).translate({120: 'y' * 999999})", "('\n' * 999999) | indent(999999, blank=true)"),
                *("('x ' * 99999) | wordwrap(1, wrapstring='y' * 999999)", "([[1] * 9] * 99999) | sum(start=[])"),
            ]
        ),
    ],
    ids=lambda template: template[-60:],
)
def test_a_template_past_the_limit_is_refused(template):
    assert expressions.references(template) == []  # loading a flow works nothing out
    with pytest.raises(expressions.ExpressionError, match="than the limit"):
        expressions.render(template, {})


def test_a_macro_that_never_returns_is_an_error():
    with pytest.raises(expressions.ExpressionError):
        expressions.render("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", {})


@pytest.mark.parametrize(
    ("template", "result"),
    [
        ("{{ facts.times | select('gt', 9) | length }} {{ facts.times | sum }}", "99990 4999950000"),
        ("{{ facts.names | join(', ') | replace('Suite.', '') | length }}", "208888"),
        ("{% for name in facts.names %}{{ name if loop.last }}{% endfor %}", "Suite.Case19999"),
        ("{{ '%5.1f%% of %d' % (1.25, 10 ** 12) }} {{ '{:>4} {:,}'.format('a', 10 ** 9) }}", None),
        ("{{ 'a' | center(3) }}|{{ 'a\nb' | indent(2) }}|{{ [1, 2, 3] | batch(2) | list }}", None),
        ("{% set n = namespace(x=0) %}{% for i in [1, 2] if i %}{% set n.x = n.x + i %}{% endfor %}{{ n.x }}", None),
        ("{% macro f(a) %}<{{ a }}{{ caller() }}>{% endmacro %}{% call f(1) %}x{% endcall %}", None),
        ("{% for k, v in [{'a': 1}] | groupby('a') %}{{ k }}{{ v | tojson }}{% endfor %}{{ 'ab' | reverse }}", None),
        ("{% filter upper %}a{% endfilter %}{{ 1 < 2 < 3 }}{{ -1.26 | round(1) }}{{ '-'.join(['a', 'b']) }}", None),
    ],
)
def test_honest_work_is_done(template, result):
    from jinja2 import Template

    facts = FactNames({"times": list(range(100_000)), "names": [f"Suite.Case{n}" for n in range(20_000)]})
    assert expressions.render(template, {"facts": facts}) == (result or Template(template).render())


def test_a_run_with_an_endless_message_is_listed_and_aborted(repo):
    flow = f"steps: [{{id: a, await: note, require: [{{that: 'false', message: '{LOOPS}'}}]}}]"
    assert "more work than the limit" in repo.start(flow, code=3).out
    assert repo("runs", "--json", code=0).json["runs"][0]["state"] == "refused"
    repo("abort", code=0)
    assert repo("runs", "--json", code=0).json["runs"][0]["state"] == "aborted"


def test_many_endless_templates_share_one_limit():
    with allowance.shared() as pool:
        for _ in range(10_000):
            with pytest.raises(expressions.ExpressionError):
                expressions.render(LOOPS, {})
    assert pool.left == 0
    assert expressions.render("{{ 1 + 1 }}", {}) == "2"
