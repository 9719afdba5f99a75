"""Two architectures that are set aside. Do not tune the rules of `compare` on them."""

from functools import partial

import torch
from transformers import MPNetModel, SwinForImageClassification, SwinModel

from benchmarks.precision_cases import changes, kernels
from benchmarks.precision_cases.case import SDPA, TO_EAGER, TO_SDPA, Case, Subject, forward, kernel, setting, weight
from benchmarks.precision_cases.inputs import OTHER_TEXT, TEXT, cut_vocabulary, noise, tokens
from benchmarks.precision_cases.ports import channels_last, compiled, data_parallel, fused_qkv, unfused_norms


def _swin(whole, **options):
    name = "microsoft/swin-tiny-patch4-window7-224"
    if whole:
        return SwinForImageClassification.from_pretrained(name, **options), {
            "pixel_values": noise(1, 3, 224, 224, axes=2)
        }
    cut = {"depths": [2, 2], "num_heads": [3, 6], "out_features": None, "out_indices": None}
    # The last norm is of another size than the checkpoint's. 18 patches do not fill whole windows, so they are padded.
    model = SwinModel.from_pretrained(name, ignore_mismatched_sizes=True, **cut, **options)
    return model, {"pixel_values": noise(1, 3, 72, 72, axes=2)}


def _mpnet(layers, **options):
    name = "sentence-transformers/all-mpnet-base-v2"
    model = MPNetModel.from_pretrained(name, num_hidden_layers=layers, add_pooling_layer=False, **options)
    return cut_vocabulary(model, tokens(name, TEXT, OTHER_TEXT))


swin_full = partial(Case, Subject("swin-full", partial(_swin, True)), casts=False)
swin = partial(Case, Subject("swin", partial(_swin, False), "last_hidden_state"))
mpnet_full = partial(Case, Subject("mpnet-full", partial(_mpnet, 12), "last_hidden_state"), casts=False)
mpnet = partial(Case, Subject("mpnet", partial(_mpnet, 2), "last_hidden_state"))

_S, _MERGE, _M = "encoder.layers.0.blocks.1", "encoder.layers.0.downsample", "encoder.layer.1"
_BIAS = f"{_S}.attention.relative_position_bias"
CASES = [
    swin_full("bf16"),
    swin_full("autocast-fp16", attention=TO_SDPA),
    swin("fp32", ports=(fused_qkv, channels_last), attention=TO_SDPA),
    swin("fp16"),
    swin("bf16", ports=(data_parallel, unfused_norms), attention=TO_EAGER),
    swin("bf16", backward=True),
    swin("autocast-fp16", backward=True, attention=SDPA),
    mpnet_full("bf16"),
    mpnet_full("fp16"),
    mpnet("fp32", ports=(compiled, fused_qkv, unfused_norms)),
    mpnet("autocast-bf16"),
    mpnet("fp16", backward=True),
    mpnet("autocast-bf16", backward=True),
    swin_full("bf16", kernel(kernels.product_repeats_a_row, "swin.encoder.layers.2.blocks.4.mlp.fc2", "linear")),
    swin("fp16", setting("shift", "argument", _S, "roll", shift_size=2)),
    swin("bf16", setting("scale", "argument", f"{_S}.attention", "mul", scaling=96**-0.5), attention=TO_SDPA),
    swin("fp32", setting("eps", "argument", f"{_MERGE}.norm", "layer_norm", eps=1e-3)),
    swin("bf16", weight("flipped-bias", _BIAS, "getitem", lambda rows: rows.flip(0), "relative_position_bias_table")),
    swin("fp16", weight("transposed", "embeddings.patch_embeddings.projection", "conv2d", changes.transposed)),
    swin("bf16", kernel(kernels.roll_does_not_wrap, _S, "roll")),
    swin("fp16", kernel(kernels.pad_leaves_old_values, _S, "pad")),
    swin("fp16", kernel(kernels.cat_swaps_two_parts, _MERGE, "cat")),
    swin("bf16", kernel(kernels.index_wraps_at_seven_bits, _BIAS, "getitem")),
    swin("fp16", kernel(kernels.attention_ignores_its_mask, f"{_S}.attention", "attention"), attention=SDPA),
    swin("autocast-bf16", kernel(kernels.norm_keeps_the_mean, f"{_S}.layernorm_after", "layer_norm")),
    swin("fp32", kernel(kernels.roll_gradient_goes_forward, _S, "roll"), backward=True),
    swin("bf16", kernel(kernels.softmax_gradient_lacks_the_sum, f"{_S}.attention", "softmax"), backward=True),
    mpnet_full("fp16", kernel(kernels.softmax_has_a_rough_exp, "encoder.layer.9.attention.attn", "softmax")),
    mpnet("fp16", forward("relu-for-gelu", "argument", f"{_M}.intermediate.intermediate_act_fn", "relu", changes.relu)),
    mpnet("bf16", weight("transposed", f"{_M}.attention.attn.o", "linear", changes.transposed), (data_parallel,)),
    mpnet("fp16", weight("not-loaded", "encoder.relative_attention_bias", "embedding", torch.zeros_like)),
    mpnet("fp16", forward("fp8-values", "type", f"{_M}.attention.attn.v", "", changes.through_fp8), casts=False),
    mpnet("fp32", kernel(kernels.div_has_a_rough_reciprocal, f"{_M}.attention.attn", "div")),
    mpnet("bf16", kernel(kernels.log_uses_base_two, "encoder", "log")),
    mpnet("bf16", kernel(kernels.product_drops_last_block, f"{_M}.output.dense", "linear")),
    mpnet("fp16", kernel(kernels.product_gradient_drops_last_block, f"{_M}.attention.attn.q", "linear"), backward=True),
    mpnet(
        "autocast-bf16",
        kernel(kernels.norm_gradient_takes_statistics_as_constant, f"{_M}.attention.LayerNorm", "layer_norm"),
        backward=True,
    ),
]
