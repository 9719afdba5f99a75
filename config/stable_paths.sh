#!/bin/sh
# ccache runs the preprocessor through this, and hashes its output to look for an earlier result.
#
# pip and build install a project's requirements, such as pybind11's headers, in a new temporary folder each time. Its
# name would be in the line markers, and no file that includes those headers would ever be found in the cache. The
# headers' text is still hashed, and the compiler still reads the real files.
rename='/^# [0-9]/s,"/[^"]*/(pip-)?build-env-[^/"]*/,"/build-env/,'
output=
last=
for word; do
    [ "$last" != -o ] || output=$word
    last=$word
done
[ -n "$output" ] || exec "$@"
"$@" || exit
if grep -q build-env- "$output"; then LC_ALL=C sed -E -i "$rename" "$output"; fi
