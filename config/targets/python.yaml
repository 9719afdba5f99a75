description: A Python project. Each build is installed into a folder of its own, and your environment stays as it was.
detect: ["pyproject.toml|setup.py"]

needs_env: [PYTHONPATH, VIRTUAL_ENV]

build:
  # setuptools writes into the source, and packs what earlier builds have left there.
  where: fresh-copy
  debug: false
  command: |
    python=$PASSGATE_PYTHON into=$PASSGATE_INSTALL_DIR
    if ! [ -f setup.py ] && ! grep -qsE '^\[(project|build-system)\]' pyproject.toml; then
      cp -R ./* "$into"  # it is no package
      "$python" -m compileall -qq "$into" || true
      exit
    fi
    if grep -qsE 'setuptools[-_]scm|hatch-vcs' pyproject.toml setup.py setup.cfg; then  # they ask git
      git init -q && git add -Af
      version=$(sed -n 's/^Version: //p' PKG-INFO 2>/dev/null | head -n 1)
      export SETUPTOOLS_SCM_PRETEND_VERSION="${SETUPTOOLS_SCM_PRETEND_VERSION:-${version:-0.0.0}}"
    fi
    if ! "$python" -c 'import pip' 2>/dev/null && command -v uv >/dev/null; then
      uv pip install --python "$python" --no-deps --compile-bytecode --target "$into" .
    else  # first with the build tools that are installed, which needs no network
      set -- "$python" -m pip install --disable-pip-version-check --no-deps --target "$into" .
      "$@" --no-build-isolation --check-build-dependencies >/dev/null 2>&1 || "$@"
    fi
    # The package's programs import their own build, even under a runner such as lit that drops PYTHONPATH.
    for program in "$into"/bin/*; do
      if grep -qs 'sys.exit(' "$program"; then
        sed -i '0,/^import sys$/s//import os, sys; sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))/' "$program"
      fi
    done
  trial: 2m

tests:
  build_first: true
  command: '"$PASSGATE_PYTHON" -m pytest $PASSGATE_FILTER'
  runner: pytest
  files: [test/, tests/, test_*.py, "*_test.py", conftest.py]
  env:
    PATH: "{{ install_dir }}/bin:{{ env.PATH }}"
    PYTHONPATH: "{{ [install_dir, env.get('PYTHONPATH')] | select | join(':') }}"

workload:
  command: ["{{ params.python }}", "{{ script }}", "{{ args }}"]
  env:
    PATH: "{{ [install_dir and install_dir ~ '/bin', env.PATH] | select | join(':') }}"
    # Python would look in the script's folder, or the current one, before the build.
    PYTHONSAFEPATH: 1
    PYTHONPATH: >-
      {{ [install_dir, script.endswith('.py') and script.rpartition('/')[0], env.get('PYTHONPATH')] | select | join(':') }}
    # The order of a set of strings would differ between runs.
    PYTHONHASHSEED: 0

timings:
  reader: function
