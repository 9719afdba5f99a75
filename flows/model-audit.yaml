name: model-audit
description: Check an ONNX model for an Ascend chip, before it is converted.
uses: [model-audit]

steps:
  - id: structure
    title: Check the file's structure
    task: model_structure
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        fix: export the model again, then `passgate run`
        otherwise: fail

  - id: generic
    title: Audit shapes, operators and memory
    task: model_audit
    with: {target: generic}
    expect:
      - that: facts.verdict in ['pass', 'warning', 'fail'] or not facts.bind
        message: "{{ facts.lead }}"
        why: A model with unknown shapes never passes. Bind the largest that you will use.
        fix: passgate run --set {{ facts.bind }}
      - that: facts.verdict in ['pass', 'warning', 'fail'] or facts.bind
        message: "{{ facts.lead }} {{ facts.advice | join }}"
        why: A model with unknown shapes never passes.
        fix: fix the model, then `passgate run`

  - id: ascend
    title: Audit it for the chip
    task: model_audit
    with: {target: ascend}
    expect:
      - that: facts.verdict in ['pass', 'fail', 'inconclusive']
        message: "{{ facts.lead }}"
        otherwise: warn

  - id: dry-run
    title: Run it in true fp16, against fp32
    task: model_dry_run
    optional: true
    when: {that: params.dry_run.enabled, message: dry_run.enabled is off.}
    expect:
      # A model that has failed already goes on to its report.
      - that: facts.verdict in ['pass', 'warning', 'fail'] or steps.ascend.verdict == 'fail'
        message: "{{ facts.lead }}"
        fix: fix that, then `passgate run`; or `passgate skip dry-run --reason WHY`
      - that: facts.verdict in ['pass', 'fail', 'inconclusive']
        message: "{{ facts.lead }}{{ ' ' ~ facts.cure if facts.cure else '' }}"
        otherwise: warn

  # The report comes before the gate, so that a model which fails has one too.
  - id: report
    title: Write the report
    task: model_report
    with: {structure: structure}

  - id: cleared
    title: Clear the model for conversion
    run: "true"
    require:
      - that: not steps.report.keep
        message: "{{ steps.report.failed | join(' ') }}"
        why: ATC makes every float fp16, unless it is given the list of nodes to keep in fp32.
        fix: passgate run --set {{ steps.report.keep }}
        otherwise: fail
      - that: not steps.report.failed or steps.report.keep
        message: "{{ steps.report.failed | join(' ') }}"
        why: A model that fails here would fail later on the device, where it is harder to see why.
        fix: read `passgate report`, fix the model, then `passgate run`
        otherwise: fail

  - id: convert
    title: Convert it
    task: model_convert
    when: {that: params.convert, message: No conversion command is set.}
    expect:
      - that: not facts.other_chip
        message: It converts for {{ facts.other_chip }}, which is not the chip that was audited.
        why: The audit says nothing about another chip.
        fix: passgate run --set soc={{ facts.other_chip }}
      - that: not (facts.list_unused and facts.calls_atc)
        message: keep_dtype is set, but the conversion does not give that list to ATC.
        why: Without it, ATC makes a model that the dry run did not check.
        fix: add --keep_dtype="$PASSGATE_KEEP_DTYPE" to `convert`, then `passgate run`
      - that: not facts.list_unused or facts.calls_atc
        message: keep_dtype is set. Check that the conversion gives $PASSGATE_KEEP_DTYPE to ATC's --keep_dtype.
        otherwise: warn
      - that: facts.files
        message: The conversion left nothing under $PASSGATE_OUT, so there is no evidence of its result.
        otherwise: warn
