name: pass-survey
description: Find which Pass of an installed compiler is slow, and where.
uses: [workload, profiling]

steps:
  - id: environment
    title: Name the script, and record the machine
    task: environment

  - id: timings
    title: Run the script, and rank the Passes
    task: time_passes
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Only a complete log says how long the Passes take.
      - that: not facts.missing_target
        message: "These Passes miss their target: {{ facts.missing_target | some }}."
        otherwise: warn

  - id: profile
    title: Profile the Pass
    task: profile
    optional: true
    with: {timings: timings}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Samples that cannot be traced to the Pass say nothing about it.

  - id: report
    title: Write the report
    task: survey_report
