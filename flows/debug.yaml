name: debug
description: Reproduce a failure, explain it from logs, and only then fix it.
uses: [debug, bisect, polluter, twins]

steps:
  # 1. Reproduce
  - id: environment
    title: Record the environment
    task: stack

  - id: reproduce
    title: Run the failing command several times
    task: reproduce
    expect:
      - &fresh_libraries
        that: not facts.stale
        message: "It loaded a stale library: {{ facts.stale | some }}."
        why: That copy is not the one just built, so the run says nothing about today's source.
        fix: copy the built library over it and `passgate run`; or `passgate run --set debug.install=COMMAND`
      - that: facts.failed
        message: "The command passed all {{ facts.runs }} runs."
        why: A fix for a failure that was never seen cannot be checked.
        fix: >-
          `passgate run --set debug.runs=50` if it is rare; --set debug.pattern=REGEX if it fails and exits 0; or, after
          a change to the script, `passgate run --restart`
      - that: not facts.cannot_start
        message: "The command could not be started: {{ facts.how }}"
        fix: passgate run --set debug.command=COMMAND
      - that: not facts.others
        message: "Some runs failed otherwise, and are not counted: {{ facts.others | map(attribute='how') | list | some(3) }}"
        otherwise: warn
      - &libraries_were_loaded
        that: facts.loaded or not (facts.libraries or params.debug.libraries and params.debug.build)
        message: It loaded none of the libraries in debug.libraries, so a stale copy could not be ruled out.
        otherwise: warn

  - id: bisect
    title: Find the commit that brought the failure in
    task: bisect
    with: {reproduction: reproduce}
    optional: true
    when: {that: params.bisect.good, message: bisect.good is not set.}
    expect: &searched
      - that: facts.verdict == 'pass'
        message: "{{ facts.reasons | join(' ') }}"
        otherwise: warn

  - id: polluter
    title: Find the earlier tests that make this one fail
    task: polluter
    needs: [reproduce]
    optional: true
    when: {that: params.polluter.test, message: polluter.test is not set.}
    expect: *searched

  # 2. Hypotheses
  - id: hypotheses
    title: List what might cause it
    why: With one idea in mind, every log seems to confirm it. Think of data, shapes, numerics, environment and operators.
    await: note
    needs: [reproduce]
    form: debug-hypotheses
    sections: [[Hypotheses, 假设]]
    examine: examine_hypotheses
    expect:
      - that: facts.hypotheses | length >= 2
        message: "It takes two different hypotheses, and the note has {{ facts.hypotheses | length }}. List them as H1, H2."

  # 3. Observe
  - id: probe
    title: Add prints or assertions that tell the hypotheses apart
    why: >-
      Print to stderr, since a crash loses buffered output, and set debug.build if the source must be compiled.
      If switches are enough, set them with `passgate run --set debug.switches=NAME=VALUE` and submit with no change.
    await: probe
    may_be_empty: true

  - id: observe
    title: Run the command with the probes, and keep its log
    task: observe
    with_probe: true
    with: {reproduction: reproduce}
    expect: [*fresh_libraries]

  - id: findings
    title: Mark each hypothesis confirmed, refuted or open
    why: Each mark cites the log that it rests on. `passgate log --step observe` shows the newest.
    await: note
    form: debug-findings
    sections: [[Findings, 观察结论]]
    examine: examine_findings
    expect:
      - that: not facts.problems
        message: "{{ facts.problems[:8] | join(' ') }}"

  - id: narrow
    title: Go round again until a hypothesis is confirmed
    loop:
      back_to: probe
      until: steps.findings.confirmed
      unmet: no hypothesis is confirmed
      at_most: "{{ params.debug.rounds }}"

  # 4. Analysis
  - id: analysis
    title: Write the analysis
    why: The fix opens only once the cause is written down, with the lines of the logs that show it.
    await: note
    form: debug-analysis
    sections:
      - [Reproduction, 复现方式, How to reproduce]
      - [Symptom, 现象描述, Symptoms]
      - [Root cause, 根因分析, Cause]
      - [Evidence, 关键证据, Key evidence]
    examine: examine_quotes
    expect:
      - that: facts.quoted <= facts.most
        message: "The evidence quotes {{ facts.quoted }} lines, and the limit is {{ facts.most }}. Keep those that matter."
      - that: not facts.invented
        message: "These lines stand in no log of this run: {{ facts.invented | some }}."
        why: >-
          Evidence is quoted as it was printed, with ... for what is left out. Source goes in a block that names its
          language.
      - that: facts.quotes or facts.invented or facts.quoted > facts.most or steps.reproduce.silent
        message: >-
          {% if facts.short %}The evidence quotes too little to tell anything: {{ facts.short | some }}. Quote more of the
          line.{% else %}The evidence quotes no line of a log. Put the lines that show the cause in a code block.{% endif %}

  - id: fix
    title: Make the smallest fix, and add a regression test
    await: edit
    form: debug-fix
    sections:
      - [Remedy, 修复方案]
      - [Conclusion, 结论]
      - [Probes kept, 保留的探针]
      - [Checks changed, 改动的检查]
    examine: examine_fix
    expect:
      - that: not facts.leftovers or 'Probes kept' in facts.sections
        message: "The fix holds lines of a probe: {{ facts.leftovers | some }}"
        why: No probe may ship by accident. To keep them on purpose, say why under '## Probes kept' in the fix's note.
      - that: not facts.lost_checks or 'Checks changed' in facts.sections
        message: "The fix removes or rewrites a check: {{ facts.lost_checks | some }}"
        why: >-
          Without it the command may pass while the fault is still there. If the check itself was wrong, say why under
          '## Checks changed' in the fix's note.
      - that: not facts.scripts
        message: "The fix changes what the reproduction runs: {{ facts.scripts | some }}. Check that it still tests for the failure."
        otherwise: warn

  # 5. Verify
  - id: recheck
    title: Run the reproduction until its passes are no luck
    task: recheck
    with: {reproduction: reproduce}
    on_failure: reopen
    expect:
      - *fresh_libraries
      - that: not facts.remembered
        message: "This very source has failed before, with {{ facts.how }}"
        why: A failure that comes and goes could otherwise be run until it passed.
        otherwise: reopen
      - that: not facts.failure
        message: >-
          Run {{ facts.passed + 1 }} of {{ facts.needed }} fails
          {% if facts.same %}as before{% else %}in another way{% endif %}, with {{ facts.how }} (see {{ facts.log }})
        why: >-
          {% if facts.same and not params.debug.build %}Nothing was built first.
          If the source must be compiled, set debug.build.{% endif %}
        otherwise: reopen
      - that: not facts.rewritten
        message: >-
          A script that is no part of the source has changed since the failure was reproduced: {{ facts.rewritten | some }}.
          Check that it still tests for the failure.
        otherwise: warn
      - *libraries_were_loaded

  - id: twins
    title: Look for the same fault elsewhere
    task: twins
    with: {fix: fix}
    optional: true
    when: {that: params.twins.pattern, message: twins.pattern is not set.}
    expect:
      - that: facts.verdict in ['pass', 'warning', 'fail']
        message: "{{ facts.reasons | join(' ') }}"
        fix: "`passgate run --set twins.pattern=PATTERN`; or `passgate skip twins --reason WHY`"

  - id: twin-notes
    title: Say why each twin may stay as it is
    why: A fault is often copied. If one of these has it too, fix it and submit the fix again.
    await: note
    when:
      that: not steps.twins.skipped and steps.twins.left_alone
      message: "{% if steps.twins.skipped %}No twins were looked for.{% else %}The fix changed every twin.{% endif %}"
    form: debug-twins
    sections: [[Twins, 同类代码]]
    examine: examine_twins
    expect:
      - that: not facts.unanswered
        message: "The note does not mention {{ facts.unanswered | some }}."

  - id: job
    title: Run the full job
    task: full_job
    optional: true
    on_failure: reopen
    require:
      - that: params.debug.job
        message: debug.job is not set.
        why: The reproduction leaves most of the job out.
        fix: "`passgate run --set debug.job=COMMAND`; or, if there is no larger job, `passgate skip job --reason WHY`"
    expect:
      - *fresh_libraries
      - that: not facts.cannot_start
        message: "The full job could not be started: {{ facts.how }}"
        fix: passgate run --set debug.job=COMMAND
      - that: not facts.failure
        message: "The full job fails, with {{ facts.how }} (see `passgate log --step job`)"
        otherwise: reopen

  - id: test
    title: See the regression test pass with the fix
    task: regression_test
    with: {reproduction: reproduce}
    on_failure: reopen
    require:
      - that: params.debug.test
        message: debug.test is not set.
        why: Without a test, the fault can come back unseen. The reproduction will do, if it is kept in the repository.
        fix: passgate run --set debug.test=COMMAND
    expect:
      - *fresh_libraries
      - that: not facts.cannot_start
        message: "The regression test could not be started: {{ facts.how }}"
        fix: passgate run --set debug.test=COMMAND
      - that: not facts.failure
        message: "The regression test fails with the fix, with {{ facts.how }} (see `passgate log --step test`)"
        otherwise: reopen

  - id: test-without-fix
    title: See it fail without the fix
    task: regression_test
    with: {reproduction: reproduce}
    on_base: ["{{ params.debug.test_files }}"]
    optional: true
    expect:
      - that: not facts.has_fix
        message: Every changed file matches debug.test_files, so there is no fix to leave out.
        fix: "`passgate run --set debug.test_files=GLOBS`; or, if a test was at fault, `passgate skip test-without-fix --reason WHY`"
      - that: not facts.absent
        message: "The test's own file was left out with the fix, since it does not match debug.test_files: {{ facts.absent | some }}"
        why: A test that is not there fails whatever the code does.
        fix: passgate run --set debug.test_files=GLOBS
      - *fresh_libraries
      - that: facts.failure
        message: The regression test passes without the fix, so it does not guard against this fault.
        why: >-
          It ran in a copy of the base, with the files that match debug.test_files. It must exit non-zero there, and
          must use the code in its current folder, which an editable install does not.
        fix: "fix the test, then `passgate submit fix`; or `passgate run --set debug.test=COMMAND`"
      - that: not facts.control
        message: "In a copy of the source the test fails even with the fix, with {{ facts.control }}"
        why: A copy has no ignored files, so its failure without the fix proves nothing.
        fix: >-
          have debug.test reach those through $PASSGATE_ROOT; or `passgate skip test-without-fix --reason WHY`
      - that: not facts.never_ran
        message: "Without the fix the test may have failed before it tested anything: {{ facts.how }}"
        why: A test that cannot start fails whatever the code does.
        fix: >-
          have the test use only what the base has, then `passgate submit fix`; or add what it needs with
          `passgate run --set debug.test_files=GLOBS`; or `passgate skip test-without-fix --reason WHY`

  # 6. Report
  - id: report
    title: Write the report
    task: debug_report
    with: {environment: environment, reproduce: reproduce, bisect: bisect, polluter: polluter, probe: probe,
           observe: observe, findings: findings, loop: narrow, analysis: analysis, fix: fix, recheck: recheck,
           twins: twins, twin_notes: twin-notes, job: job, test: test, test_without_fix: test-without-fix}
    expect:
      - that: not steps.test_without_fix.skipped
        message: The regression test was never seen to fail.
        otherwise: warn
      - that: not facts.warnings
        message: "{{ facts.warnings | join(' ') }}"
        otherwise: warn
