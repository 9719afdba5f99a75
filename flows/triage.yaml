name: triage
description: Find what is wrong with a model - memory errors, then overflow, then accuracy, then speed.
uses: [triage]

# The order is fixed, because each fault spoils the next stage's evidence.
steps:
  - id: import-environment
    title: Hand in the NPU host's environment, from `passgate environment -o FILE`
    await: files
    when: {that: "'environment' in params.imported", message: This machine's is recorded.}

  - id: environment
    title: 0. Record versions and variables, and what differs
    task: stack
    with: {files: import-environment}

  - id: import-sanitize
    title: Hand in the memory checker's log
    await: files
    when:
      that: not params.sanitize.not_needed and ('sanitize' in params.imported or not params.sanitize.command)
      message: "{% if params.sanitize.not_needed %}There is nothing to check.{% else %}It is run here.{% endif %}"

  - id: sanitize
    title: 1. Look for memory errors
    why: A stray read or write makes every later number meaningless.
    task: sanitize
    when: {that: not params.sanitize.not_needed, message: "Stated to have nothing to check: {{ params.sanitize.not_needed }}"}
    with: {files: import-sanitize}
    expect: &judged
      - that: facts.verdict in ['pass', 'warning', 'inconclusive']
        message: "{{ facts.lead }}"
        fix: change one thing, then `passgate run`
        otherwise: fail
      - that: facts.verdict in ['pass', 'warning']
        message: "{{ facts.lead }}"
        why: A check that checked nothing is no pass.
      - that: facts.verdict == 'pass'
        message: "{{ facts.reason }}"
        otherwise: warn

  - id: import-overflow
    title: Hand in the msprobe dump
    await: files
    when:
      that: params.until != 'sanitize' and ('overflow' in params.imported or not params.overflow.command)
      message: &not_needed "It is run here{% if params.until != 'profile' %}, or the run ends with {{ params.until }}{% endif %}."

  - id: overflow
    title: 2. Find the first Inf or NaN
    why: Tensors that hold NaN cannot be compared.
    task: overflow
    when: {that: params.until != 'sanitize', message: &ended "The run ends with {{ params.until }}."}
    with: {files: import-overflow}
    expect: *judged

  - id: import-golden
    title: Hand in the golden side's dump
    await: files
    when:
      that: params.until in ['compare', 'profile'] and ('golden' in params.imported or not (params.golden.command or params.golden.path))
      message: *not_needed

  - id: golden
    title: Run the reference
    task: golden
    when: {that: "params.until in ['compare', 'profile']", message: *ended}
    with: {files: import-golden}
    expect:
      - that: not facts.lack
        message: "{{ facts.lack }}"

  - id: import-compare
    title: Hand in the dump to compare
    await: files
    when: {that: "params.until in ['compare', 'profile'] and 'compare' in params.imported", message: *not_needed}

  - id: compare
    title: 3. Compare with the reference
    why: A wrong result is not worth making fast.
    task: compare
    when: {that: "params.until in ['compare', 'profile']", message: *ended}
    with: {files: import-compare, golden: golden, dump: overflow}
    expect: *judged

  - id: import-profile
    title: Hand in the profiler's output
    await: files
    when:
      that: params.until == 'profile' and ('profile' in params.imported or not params.profile.command)
      message: *not_needed

  - id: profile
    title: 4. See where the time goes
    task: npu_profile
    when: {that: params.until == 'profile', message: *ended}
    with: {files: import-profile}
    expect: *judged

  - id: report
    title: Write the report
    task: triage_report
    with: {environment: environment}
    expect:
      - that: not facts.left_open
        message: "These stages did not pass, and the run was then cut short of them: {{ facts.left_open | some }}."
        otherwise: warn
      - that: not facts.unchecked_code
        message: "The memory check was left out, but the source has native code: {{ facts.unchecked_code | some }}."
        otherwise: warn
      - that: not facts.several_changes
        message: "Several things changed at once before these attempts, so which one mattered is not known: {{ facts.several_changes | some }}."
        otherwise: warn
      - that: not facts.unexplained
        message: "A finding went away although nothing was seen to change, so it may come back: {{ facts.unexplained | some }}."
        otherwise: warn
      - that: not facts.other_environment
        message: "These stages passed in another environment than the last one: {{ facts.other_environment | some }}."
        otherwise: warn
