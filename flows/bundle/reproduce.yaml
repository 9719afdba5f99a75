# `passgate reproduce` takes this flow in a scratch copy, with a bundle's settings. It makes the edit itself.
name: reproduce
description: Build the two sources of a bundle, and measure them again.
uses: [workload, profiling, optimising, scale]
params:
  tests.command: {type: command}

steps:
  - id: build-baseline
    title: Build the baseline
    task: build
    with: {type: Release}
    expect: &optimised
      - that: facts.optimised in [true, none]
        message: This is not an optimised build. {{ facts.not_optimised_because }}

  - id: baseline
    title: Run the workload on the baseline
    task: time_passes
    with: {build: build-baseline}
    expect:
      - &no_problems {that: not facts.problems, message: "{{ facts.problems | join(' ') }}"}

  - id: edit
    await: edit
    sections: [Changed output]

  - id: build-candidate
    title: Build the final source
    task: build
    with: {type: Release}
    expect: *optimised

  - id: same-output
    title: Compare the workload's output with the baseline's
    task: same_output
    with: &sides {baseline: build-baseline, candidate: build-candidate, timings: baseline}
    expect:
      - *no_problems
      - {that: not facts.difference, message: "{{ facts.difference.message }}", otherwise: fail}

  - id: measure
    title: Measure baseline and candidate in pairs
    task: measure
    with: *sides
    expect: &sound
      - {that: not facts.baseline_problems, message: "{{ facts.baseline_problems | join(' ') }}"}
      - {that: not facts.hollow, message: "{{ facts.hollow | join(' ') }}", otherwise: fail}

  - id: remeasure
    title: Take one second, larger look
    task: measure
    when: {that: steps.measure.verdict == 'inconclusive', message: The first measurement was conclusive.}
    with: {<<: *sides, first_look: measure}
    expect: *sound

  - id: ordinary
    title: See that the ordinary workloads are no slower
    task: ordinary
    when:
      that: params.ordinary.scripts or params.ordinary.args or params.ordinary.sizes
      message: No ordinary workload is given.
    with: *sides
    expect:
      - *no_problems
      - {that: not facts.objection, message: "{{ facts.objection }}", otherwise: fail}
