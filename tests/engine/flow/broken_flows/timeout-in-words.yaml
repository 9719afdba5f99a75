steps:
  - id: build
    run: make
    timeout: soon

# timeout-in-words.yaml:4: 'timeout' must be a time above zero, such as 300, 90s, 5m or 2h, not 'soon'.
