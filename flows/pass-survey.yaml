name: pass-survey
description: Find which Pass of an installed compiler is slow, and where.
uses: [workload, profiling, scale]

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
        why: Only a complete timing says how long the Passes take.
        fix: fix that, then `passgate run`
      - that: not facts.missing_target
        message: "These Passes miss their target: {{ facts.missing_target | some }}."
        otherwise: warn
      - that: facts.goal.kind in ['ops', 'gain'] or facts.goal.met
        message: "{{ facts.pass }} takes longer than goal.time."
        otherwise: warn

  - id: growth
    title: Time the Passes at several sizes, and project them
    why: A Pass that meets its target on a small workload may miss it on a large one.
    task: growth
    when:
      that: >-
        params.scale.gate or params.scale.enabled
        and (params.scale.sizes or params.scale.target or (params.workload.size or 0) >= 100)
      message: No sizes are given, or scale.enabled is off.
    with: {timings: timings}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Only a complete timing is a point on the curve.
        fix: fix that, then `passgate run`
      - that: not facts.warning
        message: "{{ facts.warning }}"
        otherwise: warn

  - id: profile
    title: Profile the Pass
    task: profile
    needs: [timings]
    optional: true
    with: {timings: timings}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Samples that cannot be traced to the Pass say nothing about it.
        fix: fix that, then `passgate run`; or `passgate skip profile --reason WHY`

  - id: report
    title: Write the report
    task: survey_report
    with: {timings: timings, environment: environment, growth: growth, profile: profile}
    needs: [growth, profile]
    expect:
      - that: not facts.warnings
        message: "{{ facts.warnings | join(' ') }}"
        otherwise: warn

  # Last, so that the report is written; and a `require`, so that `run` does not measure until noise lets it through.
  - id: scale-gate
    title: Hold the projection to the goal
    run: "true"
    when: {that: params.scale.gate, message: scale.gate is off.}
    require:
      - that: not steps.growth.objection
        message: "{{ steps.growth.objection }}"
        why: scale.gate is on. `passgate report` shows the projection.
        fix: >-
          make the Pass faster with pass-perf; or narrow a doubt with larger scale.sizes or more scale.runs;
          or `passgate run --set scale.gate=false`
