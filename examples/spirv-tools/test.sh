# test.sh FOLDER JOBS: builds and runs the optimiser's tests that need only Debian's gtest and gmock.
sh -e passgate/build.sh Release "$1" "$2"
cmake -S passgate -B "$1/passgate-tests" -G Ninja -DSPIRV_BUILD="$1"
cmake --build "$1/passgate-tests" --parallel "$2"
"$1/passgate-tests/opt_tests"
