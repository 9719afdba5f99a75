#!/bin/sh
# generate_flamegraph.sh SECONDS OUTPUT_DIR COMMAND...
# Profiles a command, and writes perf_<time>.data, folded_<time>.txt and flamegraph_<time>.svg.
here=$(dirname "$(readlink -f "$0")")
for python in "$here/python3" "$here/../.venv/bin/python" python3; do
    if "$python" -P -c 'import passgate.errors' 2>/dev/null; then
        exec "$python" -P -m passgate.cli.runbook.generate_flamegraph "$@"
    fi
done
echo "generate_flamegraph.sh: no Python here has passgate. Install it, or run scripts/setup in its checkout." >&2
exit 1
