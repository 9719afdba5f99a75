#!/bin/sh
# compare_flamegraphs.sh BEFORE_FOLDED AFTER_FOLDED [OUTPUT_DIR]
# Lists what changed between two profiles, and writes diff_flamegraph_<time>.svg.
here=$(dirname "$(readlink -f "$0")")
for python in "$here/python3" "$here/../.venv/bin/python" python3; do
    if "$python" -P -c 'import passgate.errors' 2>/dev/null; then
        exec "$python" -P -m passgate.cli.runbook.compare_flamegraphs "$@"
    fi
done
echo "compare_flamegraphs.sh: no Python here has passgate. Install it, or run scripts/setup in its checkout." >&2
exit 1
