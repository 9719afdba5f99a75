# disassemble.sh SEED: prints one of the project's shaders in SSA form, as text, so that passgate can mutate it.
seed=$1
set -- test/fuzzers/corpora/spv/*.spv
shift $((seed % $#))
spirv-opt --skip-validation --ssa-rewrite "$1" -o - | spirv-dis --no-header --no-indent -
