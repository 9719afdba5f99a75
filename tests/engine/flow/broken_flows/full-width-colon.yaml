name：example
steps: []

# full-width-colon.yaml:2: not valid YAML: mapping values are not allowed in this context. Replace the full-width colon on that line, or the one before, with ': '.
