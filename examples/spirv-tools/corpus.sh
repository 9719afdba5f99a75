# corpus.sh FOLDER: optimises the project's own shader corpus into the folder, and validates each result.
# A shader that is invalid to begin with is left out.
for shader in test/fuzzers/corpora/spv/*.spv; do
    spirv-val "$shader" >/dev/null 2>&1 || continue
    name=$1/$(basename "$shader" .spv)
    spirv-opt -O "$shader" -o "$name.all.spv"
    spirv-opt --ssa-rewrite --redundancy-elimination "$shader" -o "$name.pass.spv"
    spirv-val "$name.all.spv"
    spirv-val "$name.pass.spv"
done
