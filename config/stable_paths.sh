#!/bin/sh
# ccache runs the preprocessor through this, and hashes its output to look for an earlier result.
#
# pip and build install a project's requirements, such as pybind11's headers, in a new temporary folder each time. Its
# name would be in the line markers and in the __FILE__ of each assertion, and no file that includes those headers would
# ever be found in the cache. The headers' text is still hashed, and the compiler still reads the real files. Any other
# path into that folder stays, since a program might use it.
folder='"/[^"]*/(pip-)?build-env-[^/"]*/'
rename="/^# [0-9]/s,$folder,\"/build-env/,; s,$folder([^\"]*\\.(h|hh|hpp|hxx|inc|inl)\"),\"/build-env/\\2,g"
output=
last=
for word; do
    [ "$last" != -o ] || output=$word
    last=$word
done
[ -n "$output" ] || exec "$@"
"$@" || exit
if grep -q build-env- "$output"; then LC_ALL=C sed -E -i "$rename" "$output"; fi
