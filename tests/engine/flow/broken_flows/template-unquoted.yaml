steps:
  - id: build
    run: make
    timeout: {{ params.limit }}

# template-unquoted.yaml:4: a key must be text. Put quotes around a value that begins with '{{'.
