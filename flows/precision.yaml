name: precision
description: Find the one wrong operation in a kernel, fix it, and confirm the fix.
uses: [precision]

steps:
  - id: baseline
    title: Run the kernel and its golden, and compare their checkpoints
    task: checkpoints
    timeout: &timeout "{{ params.precision.timeout }}"
    expect:
      - that: not facts.zero_inputs
        message: "{{ facts.reasons | join(' ') }}"
        fix: &again fix that, then `passgate run --restart`
      - that: not facts.no_dump
        message: "A golden has no dump: {{ facts.no_dump | some }}. pass_verify_save needs enable_pass_verify, and the same names."
        why: The error may begin at a checkpoint that was never saved.
        fix: *again
      - that: facts.first or facts.verdict in ['pass', 'warning']
        message: "{{ facts.reasons | join(' ') }}"
        why: Only pass_verify_save's files under $PASSGATE_DUMPS, and goldens under $PASSGATE_GOLDENS, are read.
        fix: *again
      - that: facts.first or not facts.reasons
        message: "{{ facts.reasons | join(' ') }}"
        otherwise: warn

  - id: probe
    title: Add checkpoints between the last good one and the first bad one
    why: >-
      Add each to both kernel and golden, and keep the old names: 2.5_sub fits between 2 and 3. If no more can be
      added, go on with `passgate skip probe --reason WHY`.
    await: probe
    optional: true
    when:
      that: steps.baseline.first and not steps.baseline.single
      message: "{% if steps.baseline.first %}One operation is left already.{% else %}Every checkpoint matches.{% endif %}"

  - id: observe
    title: Compare again, with the added checkpoints
    task: checkpoints
    with_probe: true
    with: {baseline: baseline}
    timeout: *timeout
    expect:
      - that: not facts.lost and not facts.no_dump
        message: "These checkpoints are gone, or lack a dump: {{ (facts.lost + facts.no_dump) | unique | list | some }}."
        fix: &fix fix the checkpoints, then `passgate submit probe`; or `passgate skip probe --reason WHY`
      - that: not facts.changed_goldens
        message: "The golden's values have changed: {{ facts.changed_goldens | some }}. If its inputs are random, seed them."
        why: Rounds can be compared only on the same inputs.
        fix: *fix
      - that: not facts.flipped and not facts.loosened
        message: >-
          The probe changed the result of {{ (facts.flipped + facts.loosened) | some }}, or the fault comes and goes.
        why: A probe only watches. The fix comes later.
        fix: *fix
      - that: not facts.zero_inputs
        message: "{{ facts.reasons[0] }}"
        fix: *fix
      - that: facts.narrowed
        message: "The span is no narrower. {{ facts.reasons | join(' ') }}"
        why: A new checkpoint counts if it has a golden, and the first bad one is computed from it.
        fix: *fix

  - id: narrow
    title: Go round again until one operation is left
    loop:
      back_to: probe
      until: steps.probe.skipped or steps.observe.single
      at_most: "{{ params.precision.rounds }}"

  - id: fix
    title: Fix the kernel
    await: edit
    when: &wrong {that: steps.baseline.first, message: Every checkpoint matches.}
    form: precision-fix
    sections:
      - [Cause, 原因]
      - [Remedy, 方案]

  - id: confirm
    title: Compare the fixed kernel with the same golden
    task: checkpoints
    when: *wrong
    with: {baseline: baseline}
    timeout: *timeout
    on_failure: reopen
    expect:
      - that: not facts.lost
        message: "Checkpoints of the base, or some of their iterations, are no longer compared: {{ facts.lost | some }}."
        otherwise: reopen
      - that: not facts.changed_goldens
        message: >-
          The golden's values have changed: {{ facts.changed_goldens | some }}. If its inputs are random, seed them;
          if the golden was the wrong side, `passgate run --restart` takes it as a new base.
        why: A golden that is changed to fit proves nothing.
        otherwise: reopen
      - that: not facts.loosened
        message: >-
          Saved in a coarser type, these match only by that type's looser limit: {{ facts.loosened | some }}.
          If that type is the right one, `passgate run --restart` takes it as a new base.
        why: The fixed kernel must meet the limit that the base was judged by.
        otherwise: reopen
      - that: facts.verdict in ['pass', 'warning']
        message: >-
          {{ facts.reasons | join(' ') }}{% if facts.first %} If that is a second fault, `passgate run --restart` keeps your change
          and narrows again.{% endif %}
        otherwise: reopen
      - that: not facts.reasons
        message: "{{ facts.reasons | join(' ') }}"
        otherwise: warn

  - id: report
    title: Write the report
    task: precision_report
    with: {baseline: baseline, probe: probe, observe: observe, fix: fix, confirm: confirm}
    expect:
      - that: facts.single or not facts.first
        message: The fault was not narrowed to one operation.
        otherwise: warn
      - that: facts.first or not facts.wrong_earlier
        message: "{{ facts.wrong_earlier }} did not match earlier in this run, and no fix of it was confirmed."
        otherwise: warn
