# build.sh TYPE FOLDER JOBS: builds spirv-opt, incrementally.
cmake -S . -B "$2" -G Ninja -DCMAKE_BUILD_TYPE="$1" \
    -DSPIRV-Headers_SOURCE_DIR=/usr -DSPIRV_SKIP_TESTS=ON -DSPIRV_WERROR=OFF
cmake --build "$2" --target spirv-opt --parallel "$3"
