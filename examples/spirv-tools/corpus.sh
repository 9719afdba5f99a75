# corpus.sh SHADER FOLDER: optimises one shader, binary or as assembly, into the folder. An invalid one is refused.
shader=$1
if grep -q OpMemoryModel "$1"; then
    shader=$2/input.spv
    spirv-as --target-env spv1.0 "$1" -o "$shader"
fi
spirv-val "$shader"
spirv-opt --skip-validation --ssa-rewrite --redundancy-elimination "$shader" -o "$2/pass.spv"
spirv-opt --skip-validation -O "$shader" -o "$2/all.spv"
