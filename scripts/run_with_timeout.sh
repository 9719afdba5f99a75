#!/bin/sh
# run_with_timeout.sh SECONDS COMMAND...
# Runs a command under a time limit. Exits 0 at the limit, and otherwise as the command did.
here=$(dirname "$(readlink -f "$0")")
for python in "$here/python3" "$here/../.venv/bin/python" python3; do
    if "$python" -P -c 'import passgate.errors' 2>/dev/null; then
        exec "$python" -P -m passgate.cli.runbook.run_with_timeout "$@"
    fi
done
echo "run_with_timeout.sh: no Python here has passgate. Install it, or run scripts/setup in its checkout." >&2
exit 1
