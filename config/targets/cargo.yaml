description: A Rust package or workspace, and its programs.
detect: [Cargo.toml]

tools: [cargo]
needs_env: [RUSTFLAGS, RUSTUP_TOOLCHAIN, CARGO_BUILD_TARGET]

build:
  # In the source, --locked keeps cargo from writing Cargo.lock. A project that has none builds in a copy.
  command: |
    if [ "$PASSGATE_BUILD_TYPE" = Release ]; then profile=release; else profile=dev; fi
    if [ "$PASSGATE_BUILD_WHERE" = source ]; then locked=--locked; else locked=; fi
    export CARGO_PROFILE_RELEASE_DEBUG=line-tables-only CARGO_PROFILE_RELEASE_STRIP=none
    export CARGO_PROFILE_DEV_DEBUG=true CARGO_PROFILE_DEV_STRIP=none
    cargo build --workspace --profile "$profile" $locked -j "$PASSGATE_JOBS" --target-dir "$PASSGATE_BUILD_DIR/target" \
      --message-format json-render-diagnostics > "$PASSGATE_BUILD_DIR/built.json"
  install: |
    mkdir "$PASSGATE_INSTALL_DIR/bin"
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' "$PASSGATE_BUILD_DIR/built.json" |
      while read -r program; do cp "$program" "$PASSGATE_INSTALL_DIR/bin/"; done
  trial: 30s

tests:
  # In cargo's own test profile, whatever $PASSGATE_BUILD_TYPE is, so that overflows and debug assertions are checked.
  command: |
    if [ "$PASSGATE_BUILD_WHERE" = source ]; then locked=--locked; else locked=; fi
    cargo test --workspace --no-fail-fast $locked -j "$PASSGATE_JOBS" --target-dir "$PASSGATE_BUILD_DIR/target" \
      -- $PASSGATE_FILTER
  runner: cargo
  files: [tests/, tests.rs]

workload:
  env:
    PATH: "{{ [install_dir and install_dir ~ '/bin', env.PATH] | select | join(':') }}"

timings:
  reader: function

profile:
  # Rust's standard library has no frame pointers.
  debug_stacks: dwarf
