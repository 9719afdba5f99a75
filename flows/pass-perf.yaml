name: pass-perf
description: Make one compiler Pass faster, and prove it.
uses: [workload, profiling, optimising, scale]

# The numbers are those of the 23-step runbook.
steps:
  - id: environment
    title: 1-2. Name the script, and record the machine
    task: environment

  - id: build-release
    title: 3. Build and install Release
    task: build
    with: {type: Release}
    expect: &optimised
      - that: facts.optimised in [true, none]
        message: This is not an optimised build. {{ facts.not_optimised_because }}
        why: A Debug build is never timed, because it is slow in other places.
        fix: have build.command pass on $PASSGATE_BUILD_TYPE, then `passgate run`

  - id: baseline
    title: 4-5. Run the script, and rank the Passes
    task: time_passes
    with: {build: build-release}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Only a complete timing of this very build says how long the Pass takes.
        fix: fix that, then `passgate run`
      - that: not facts.nothing_to_compare or params.output.unchecked
        message: "{{ facts.nothing_to_compare }}"
        why: Unit tests alone let a faster, wrong Pass through.
        fix: put that into passgate.yaml, then `passgate run`. The build is kept
      - that: not facts.goal.met or params.scale.gate or params.workload.size or params.scale.sizes
        message: The Pass meets its target already. The run will end with the first proven gain.
        otherwise: warn

  - id: growth-baseline
    title: Time the Passes at several sizes, and project them
    why: A Pass that meets its target on a small workload may miss it on a large one.
    task: growth
    while_waiting: true
    when: &sized
      that: >-
        params.scale.gate or params.scale.enabled
        and (params.scale.sizes or params.scale.target or (params.workload.size or 0) >= 100)
      message: No sizes are given, or scale.enabled is off.
    with: {build: build-release, timings: baseline}
    expect:
      - &sound_points
        that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Only a complete timing of this very build is a point on the curve.
        fix: fix that, then `passgate run`
      - that: not (params.scale.gate and facts.no_verdict)
        message: scale.gate has nothing to judge. {{ facts.no_verdict }}
        fix: set those, or `passgate run --set scale.gate=false`

  - id: target-baseline
    title: Run the baseline once at the target size
    why: Only a real run says whether the Pass meets its target there.
    task: at_target
    needs: [growth-baseline]
    while_waiting: true
    when: &takes_a_size {that: params.workload.size or params.scale.sizes, message: The workload takes no size.}
    with: {build: build-release, timings: baseline, growth: growth-baseline}
    expect:
      - that: not (facts.met or facts.met is none and steps.baseline.goal.met and not params.scale.gate)
        message: >-
          The Pass meets its target already{% if facts.obstacle %} at the size measured{% endif %}.
          {{ facts.result }} The run may end with the first proven gain.
        otherwise: warn

  - id: tests-baseline
    title: Run the Pass's unit tests on the baseline
    why: A failure that was there already must not be blamed on the edit.
    task: unit_tests
    while_waiting: true
    needs: [build-release]
    expect:
      - &whole_results
        that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
      - &some_tests
        that: facts.ran > 0
        message: No test ran{% if facts.filter %} with the filter {{ facts.filter }}{% endif %}.
        why: >-
          A filter that matches nothing exits 0, and proves nothing. The text of gtest, pytest, lit, cargo, TAP
          (`prove -v`) and Automake is counted, and JUnit XML in $PASSGATE_RESULTS.
        fix: >-
          fix tests.filter or tests.command, then `passgate run`. For other text, set tests.pattern. For tests that
          give only an exit code, `passgate run --set tests.exit_code=true`
      - that: facts.passed > 0
        message: Every test fails on the baseline, so none could catch a wrong edit.
        fix: fix the tests, then `passgate run --restart`
      - that: not facts.failed
        message: "These tests fail before any edit: {{ facts.failed | some }}."
        otherwise: warn

  - id: corpus-baseline
    title: Put the corpus through the baseline
    task: corpus_baseline
    while_waiting: true
    needs: [baseline]
    with: {build: build-release, timings: baseline}
    expect:
      - &sound_corpus
        that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        fix: fix that, then `passgate run`

  - id: ordinary-baseline
    title: Run the ordinary workloads on the baseline
    task: ordinary_baseline
    while_waiting: true
    needs: [baseline]
    when: &has_ordinary
      that: params.ordinary.scripts or params.ordinary.args or params.ordinary.sizes
      message: No ordinary workload is given.
    with: {build: build-release, timings: baseline}
    expect:
      - *sound_corpus

  - id: build-base
    title: Take the Release build of this round's base
    task: build
    needs: [build-release]
    with: {type: Release}
    expect: *optimised

  - id: profile-release
    title: 7. Profile the Release build
    why: The analysis starts from where the time goes, not from reading.
    task: profile
    needs: [baseline, build-base]
    with: {build: build-base, timings: baseline, may_be_stripped: true}
    expect: &attributable
      - &traced
        that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        why: Samples that cannot be traced to the Pass say nothing about it.
        fix: >-
          fix that, then `passgate run`{% if round > 1 %};
          or `passgate skip iterate --reason WHY` ends with the gains so far{% endif %}

  - id: build-debug
    title: 6. Build and install Debug
    task: build
    needs: [environment]
    with: {type: Debug}

  - id: profile
    title: 7. Profile the Debug build
    why: It shows the functions that an optimised build has inlined.
    task: profile
    needs: [baseline, build-debug, profile-release]
    with:
      build: build-debug
      release: profile-release
      timings: baseline
      stacks: "{{ params.profile.debug_stacks }}"
      size: "{{ params.profile.debug_size }}"
    expect: *attributable

  - id: heap
    title: 8. Profile the heap
    task: heap
    needs: [build-debug]
    optional: true
    when: {that: params.heap.enabled, message: heap.enabled is off.}
    with: {build: build-debug, size: "{{ params.profile.debug_size }}"}

  - id: probe
    title: Add step timers, for the time being
    why: "Inside the Pass, log lines of the form `[<Pass>] Step <name> cost <N> us`."
    await: probe
    needs: [profile, profile-release]
    optional: true
    when: {that: params.timers, message: timers is off.}

  - id: build-probe
    title: Build Release with the timers
    task: build
    with_probe: true
    with: {type: Release}
    expect: *optimised

  - id: timers
    title: Read the step timers
    task: time_passes
    with_probe: true
    with: {build: build-probe}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
      - that: facts.average.steps
        message: The log has no line of the form `[{{ params.pass }}] Step <name> cost <N> us`.
        fix: fix the timers, then `passgate submit probe`; or `passgate skip probe --reason WHY`

  - id: understand
    title: 9. Understand the Pass
    why: Read the Pass's source, and say what it does before you say why it is slow.
    await: note
    needs: [profile, profile-release]
    when: {that: round == 1, message: It was written in round 1.}
    form: understand
    sections:
      - [Purpose, 功能]
      - [Main flow, 主要流程]
      - [Data structures, 数据结构]
      - [Algorithms, 算法]
      - [Inputs and outputs, 输入输出]

  - id: analysis
    title: 10-13. Analyse the profile
    why: The edit opens only when this round's profile has been explained.
    await: note
    needs: [profile, profile-release, heap, timers, understand]
    form: analysis
    sections:
      - [Hot functions, 热点函数]
      - [Data structures, 数据结构]
      - [Complexity, 复杂度]
      - [Bound, 瓶颈类型]
      - [Plan, 优化方案]
    expect:
      - that: (steps.profile.names + steps.profile_release.names) | select('mentioned_in', note.text) | list
        message: >-
          Your own text names no function or line of this round's profile, such as
          {{ (steps.profile if steps.profile_release.stripped else steps.profile_release).hotspots[0].short }}.
        why: The analysis must come from the profile, and not from reading alone.
        fix: name the hot functions or lines as the form does, then `passgate submit analysis`
      - that: not note.repeated
        message: This is the last round's analysis, and the profile has changed since.
        fix: passgate next

  - id: edit
    title: 14-18. Edit the algorithm, containers, copies or locality
    await: edit
    needs: [analysis, tests-baseline, corpus-baseline, ordinary-baseline]
    form: edit
    sections:
      - [Kind, 优化类型]
      - [Problem, 问题]
      - [Remedy, 方案]
      - [Lessons, 经验]
      - [Changed tests, 测试改动]
      - [Changed output, 输出变化]
      - [Unreached lines, 未覆盖的行]

  - id: tests
    title: 19. Run the unit tests
    why: A change is timed only after its tests have passed.
    task: unit_tests
    with: {baseline: tests-baseline}
    on_failure: reopen
    expect:
      - that: not facts.failed_before
        message: >-
          These tests pass now, but have failed on this same candidate, and were not seen to fail sometimes on the
          baseline: {{ facts.failed_before | some }}.
        why: A fault that shows only sometimes is still a fault. Each submission runs them on the baseline again.
        otherwise: reopen
      - that: not facts.new_failures
        message: "Tests fail: {{ facts.new_failures | some }}. See: passgate log --step tests"
        why: If they fail only sometimes on the baseline too, submit the edit again unchanged, and that is checked.
        otherwise: reopen
      - {<<: *some_tests, otherwise: reopen}
      - that: not facts.missing
        message: "Tests that ran on the baseline were deleted, disabled, skipped or filtered out: {{ facts.missing | some }}."
        otherwise: reopen
      - {<<: *whole_results, otherwise: reopen}
      - that: not facts.changed or 'Changed tests' in steps.edit.sections
        message: >-
          Existing tests were changed, and no reason is given: {{ facts.changed | some }}.
          Say why under '## Changed tests' in the edit's note, and submit the edit again.
        why: Adding tests is welcome, but a changed test may have stopped checking.
        otherwise: reopen
      - that: not facts.flaky
        message: "These tests fail sometimes, on the baseline too, so they prove little: {{ facts.flaky | some }}."
        otherwise: warn

  - id: build-candidate
    title: 20. Build and install Release
    task: build
    with: {type: Release}
    on_failure: reopen
    expect:
      - that: facts.optimised in [true, none]
        message: This is not an optimised build. {{ facts.not_optimised_because }}
        otherwise: reopen
      - that: facts.digest != steps.build_base.digest
        message: The build is byte for byte the baseline's, so there is nothing to measure.
        otherwise: reopen

  - id: same-output
    title: Compare the workload's output with the baseline's
    why: The baseline is the judge of what the compiler must write.
    task: same_output
    with: {baseline: build-base, candidate: build-candidate, timings: baseline}
    expect:
      - {that: not facts.problems, message: "{{ facts.problems | join(' ') }}", otherwise: reopen}
      - &no_difference
        that: not facts.difference or (facts.difference.excusable and 'Changed output' in steps.edit.sections)
        message: "{{ facts.difference.message }}"
        why: >-
          {% if facts.difference.excusable %}If the output is meant to change, set output.judge,
          or say why under '## Changed output' in the edit's note.{% endif %}
        otherwise: reopen
      - that: facts.verdict in ['same', 'equivalent', 'changed'] or params.output.command
        message: The compiler's output was not compared. {% if params.output.unchecked %}{{ params.output.unchecked }}{% else %}The baseline does not agree with itself.{% endif %}
        otherwise: warn
      - that: not facts.reason
        message: "The edit's note lets the compiler's output change, on purpose: {{ facts.reason }}"
        otherwise: warn

  - id: build-candidate-debug
    title: Build and install Debug, to see which lines run
    task: build
    with: {type: Debug}
    on_failure: reopen

  - id: corpus
    title: Compare the two builds on other inputs
    why: One workload shows few of the ways in which an edit can be wrong.
    task: corpus
    with: {baseline: build-base, candidate: build-candidate, timings: baseline, debug: build-candidate-debug}
    expect:
      - *no_difference
      - *sound_corpus
      - that: facts.agreed or facts.changed or not facts.not_run
        message: No other input was compared within corpus.budget.
        otherwise: warn
      - that: facts.agreed < 10 or facts.outputs > 1
        message: All {{ facts.agreed }} inputs gave the same output, so what is compared is not the compiler's result.
        otherwise: warn

  - id: lines
    title: See that every changed line is reached
    why: Tests and equal output say nothing of a line that never ran.
    task: changed_lines
    with: {build: build-candidate-debug, edit: edit, tests: tests, corpus: corpus}
    expect:
      - that: not facts.unreached or 'Unreached lines' in steps.edit.sections
        message: >-
          No test and no compared input reaches these changed lines: {{ facts.unreached | some(20) }}.
          {% for obstacle in facts.obstacles %}{{ obstacle }} {% endfor %}Add a test or an input that does, or say why
          under '## Unreached lines' in the edit's note. Then submit the edit again.
        otherwise: reopen
      - that: not facts.unchecked
        message: "Not every changed line could be checked. {{ facts.unchecked | join(' ') }}"
        otherwise: warn

  - id: measure
    title: 21. Measure baseline and candidate in pairs
    why: One run before and one after cannot tell a gain from noise.
    task: measure
    with: {baseline: build-base, candidate: build-candidate, timings: baseline}
    expect:
      - &sound_baseline
        that: not facts.baseline_problems
        message: "{{ facts.baseline_problems | join(' ') }}"
        why: It is the baseline's run that went wrong, and not your change.
        fix: >-
          `passgate run` measures again. If a locked setting is at fault, `passgate revert` keeps your change under a
          git ref; then fix the setting, and `passgate run --restart`
      - &not_hollow
        that: not facts.hollow
        message: "{{ facts.hollow | join(' ') }}"
        why: A gain counts only if the same work was done, and done sooner.
        otherwise: reopen
      - that: facts.verdict in ['faster', 'inconclusive']
        message: "The candidate is slower: {{ facts.result }}"
        otherwise: reopen

  - id: remeasure
    title: 21. Take one second, larger look
    task: measure
    when: {that: steps.measure.verdict == 'inconclusive', message: The first measurement was conclusive.}
    with: {baseline: build-base, candidate: build-candidate, timings: baseline, first_look: measure}
    expect:
      - *sound_baseline
      - *not_hollow
      - that: facts.verdict == 'faster'
        message: "No gain is proven: {{ facts.result }}"
        otherwise: reopen

  - id: ordinary
    title: See that the ordinary workloads are no slower
    why: An edit that helps one large input may cost every small one.
    task: ordinary
    when: *has_ordinary
    with: {baseline: build-release, candidate: build-candidate, timings: baseline}
    expect:
      - *sound_corpus
      - {that: not facts.objection, message: "{{ facts.objection }}", otherwise: reopen}

  - id: growth
    title: Time the candidate at several sizes
    task: growth
    needs: [remeasure, growth-baseline]
    when: *sized
    with: {build: build-candidate, timings: baseline, before: growth-baseline}
    on_failure: reopen
    expect:
      - *sound_points
      - *not_hollow

  - id: target
    title: Run the candidate once at the target size
    why: That run decides the goal.
    task: at_target
    needs: [growth, target-baseline]
    when: *takes_a_size
    with: {build: build-candidate, timings: baseline, growth: growth, before: target-baseline, baseline: build-release}
    expect:
      - that: not facts.problems
        message: "{{ facts.problems | join(' ') }}"
        fix: free some memory, then `passgate run`; or `passgate run --set scale.budget=1s` goes on without this run
      - *not_hollow

  - id: profile-after
    title: 21. Profile the candidate, and draw the difference
    task: profile
    needs: [remeasure]
    with: {build: build-candidate, timings: baseline, before: profile-release, may_be_stripped: true}
    expect:
      - {<<: *traced, fix: "fix that, then `passgate run`"}

  - id: logging
    title: Tell the gain from a saving in logging
    task: logging_gain
    with: {before: profile-release, after: profile-after, measure: measure, remeasure: remeasure,
           baseline: build-base, candidate: build-candidate}
    expect:
      - that: not facts.hollow
        message: >-
          {{ facts.hollow | join(' ') }} Leave the logging as it was, and submit the rest of the edit.
          If that code is not logging, correct profile.logging, then `passgate run --restart`.
        why: The log is on for the measurement, so no user would see this gain.
        otherwise: reopen

  - id: iterate
    title: 22. Go round again if the target is missed
    loop:
      back_to: build-base
      until: >-
        steps.target.met if not steps.target.skipped and steps.target.met is not none
        else (steps.measure if steps.remeasure.skipped else steps.remeasure).goal.met
        and not (params.scale.gate and steps.growth.objection)
      met: >-
        {% if 'first_gain' in steps.baseline.goal %}No target was set, so that goal was any proven gain.
        {% elif not steps.target.skipped and steps.target.target %}{{ steps.target.result }}{% endif %}
      at_most: "{{ params.rounds }}"

  - id: build-final
    title: Take the Release build of the final source
    task: build
    with: {type: Release}

  - id: overall
    title: Measure the first baseline against the final source
    why: Each round was measured against the one before, perhaps days apart.
    task: measure
    when:
      that: steps.iterate.rounds > (2 if steps.edit.skipped else 1)
      message: There is no more than one round's gain to add up.
    with: {baseline: build-release, candidate: build-final, timings: baseline, overall: true}
    expect:
      - {<<: *sound_baseline, fix: "`passgate run` to measure again, or `passgate run --restart`"}
      - that: not facts.wrong
        message: "{{ facts.hollow | join(' ') }}"
        why: The final source does not do what the first baseline did.
        fix: go back to a source that does with git, then `passgate run --restart`
        otherwise: fail
      - {<<: *not_hollow, otherwise: refuse, fix: "`passgate run` to measure again, or `passgate run --restart`"}
      - that: facts.verdict == 'faster'
        message: "The rounds' gains did not show again when measured together: {{ facts.result }}"
        otherwise: warn

  - id: workload-files
    title: Keep the workload's files, for a reviewer
    why: A bundle holds only evidence, and `passgate reproduce` needs the workload.
    task: keep_workload

  - id: report
    title: 23. Write the report
    task: perf_report
    with: {timings: baseline, environment: environment, first_build: build-release, growth_before: growth-baseline,
           target_before: target-baseline, tests_before: tests-baseline, profile_before: profile-release,
           profile_debug: profile, heap: heap, probe: probe, timers: timers, understand: understand, analysis: analysis,
           edit: edit, tests: tests, same_output: same-output, corpus: corpus, lines: lines, measure: measure,
           remeasure: remeasure, growth: growth, target: target, profile_after: profile-after, logging: logging,
           ordinary: ordinary, loop: iterate, final_build: build-final, overall: overall}
    expect:
      - that: not facts.missing_sections
        message: "The report lacks sections: {{ facts.missing_sections | some }}."
      - that: not facts.wrong_figures
        message: "The report's arithmetic is wrong: {{ facts.wrong_figures | some }}."
      - that: not facts.missing_pictures
        message: "The report links to files that are not there: {{ facts.missing_pictures | some }}."
      - that: not facts.unprofiled_functions
        message: "The report gives shares that no profile holds: {{ facts.unprofiled_functions | some }}."
      - that: facts.contributions_add_up
        message: The optimisations' contributions do not add up to the total gain.
      - that: not facts.warnings
        message: "{{ facts.warnings | join(' ') }}"
        otherwise: warn

  # Last, so that the report is written; and a `require`, so that `run` does not measure until noise lets it through.
  - id: scale-gate
    title: Hold the final source to the goal at the target size
    run: "true"
    when: {that: params.scale.gate, message: scale.gate is off.}
    require:
      - that: not steps.report.scale_objection
        message: "{{ steps.report.scale_objection }}"
        why: scale.gate is on. `passgate report` shows the real run or the projection.
        fix: >-
          `passgate run --restart` to optimise further from this source;
          or `passgate run --set scale.gate=false` to end with a warning
