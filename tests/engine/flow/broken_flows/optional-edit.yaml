steps:
  - id: fix
    await: edit
    optional: true

# optional-edit.yaml:4: 'optional' does not apply to a step of kind 'edit'. Remove it.
