steps:
  - {id: fix, await: edit}
  - {id: more, await: edit}

# two-edits.yaml:3: a flow has at most one edit step. To edit again, add a loop.
