"""Two architectures that are set aside. Do not tune the rules of `compare` on them."""

from functools import partial

import torch
from transformers import GPTNeoXForCausalLM, Wav2Vec2ForCTC

from benchmarks.precision_cases import changes, kernels
from benchmarks.precision_cases.case import SDPA, TO_SDPA, Case, Subject, forward, kernel, setting, weight
from benchmarks.precision_cases.inputs import TEXT, cut_vocabulary, noise, tokens
from benchmarks.precision_cases.ports import compiled, data_parallel, fused_qkv, unfused_norms


def _neox(layers, start=0, **options):
    name = "EleutherAI/pythia-70m"
    ids = tokens(name, TEXT)["input_ids"]
    inputs = {"input_ids": ids, "position_ids": start + torch.arange(ids.shape[1])[None], "use_cache": False}
    return cut_vocabulary(GPTNeoXForCausalLM.from_pretrained(name, num_hidden_layers=layers, **options), inputs)


def _wav2vec(**options):
    model = Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=1, **options)
    return model, {"input_values": noise(1, 2400, axes=1)}


neox_full = partial(Case, Subject("neox-full", partial(_neox, 6)), attention=SDPA)
neox = partial(Case, Subject("neox", partial(_neox, 2, start=1500)))
wav2vec = partial(Case, Subject("wav2vec", _wav2vec), casts=False)

_N, _W, _F = "gpt_neox.layers.1", "wav2vec2.encoder.layers.0", "wav2vec2.feature_extractor.conv_layers"
CASES = [
    neox_full("fp16"),
    neox_full("autocast-bf16"),
    neox("bf16"),
    neox("fp16", ports=(data_parallel, unfused_norms), attention=TO_SDPA),
    neox("autocast-fp16", backward=True),
    neox("bf16", backward=True),
    wav2vec("fp16"),
    wav2vec("bf16", ports=(compiled, fused_qkv), attention=TO_SDPA),
    wav2vec("autocast-bf16", backward=True),
    neox_full("fp16", kernel(kernels.product_leaves_a_tile_unwritten, "gpt_neox.layers.4.mlp.dense_4h_to_h", "linear")),
    neox("fp16", setting("eps", "argument", "gpt_neox.layers.*.input_layernorm", "layer_norm", eps=1e-3)),
    neox("fp32", forward("tanh-gelu", "argument", f"{_N}.mlp.act", "gelu", changes.tanh_gelu)),
    neox("bf16", weight("transposed", f"{_N}.attention.dense", "linear", changes.transposed), (compiled,)),
    neox("bf16", forward("angles", "type", "gpt_neox.rotary_emb", "to|mul", changes.angles_in_the_models_type)),
    neox("fp16", kernel(kernels.softmax_has_a_rough_exp, f"{_N}.attention", "softmax")),
    neox("fp32", kernel(kernels.norm_ignores_its_eps, f"{_N}.post_attention_layernorm", "layer_norm")),
    neox("fp16", kernel(kernels.mul_flushes_small_values, "gpt_neox.rotary_emb", "mul")),
    neox("bf16", kernel(kernels.attention_sees_the_next_token, f"{_N}.attention", "attention"), attention=TO_SDPA),
    neox("autocast-fp16", kernel(kernels.gelu_gradient_lacks_a_term, f"{_N}.mlp.act", "gelu"), backward=True),
    neox(
        "bf16",
        kernel(kernels.norm_gradient_takes_statistics_as_constant, f"{_N}.input_layernorm", "layer_norm"),
        backward=True,
    ),
    wav2vec("fp16", setting("scale", "argument", f"{_W}.attention", "mul", scaling=1.0)),
    wav2vec("bf16", weight("flipped", f"{_F}.2.conv", "conv1d", lambda taps: taps.flip(-1))),
    wav2vec("fp16", weight("no-bias", f"{_W}.final_layer_norm", "layer_norm", torch.zeros_like, "bias")),
    wav2vec("fp16", forward("fp8-keys", "type", f"{_W}.attention.k_proj", "to", changes.through_fp8)),
    wav2vec("bf16", kernel(kernels.norm_takes_half_the_groups, f"{_F}.0.layer_norm", "group_norm")),
    wav2vec("fp16", kernel(kernels.convolution_pads_with_the_edge, "wav2vec2.encoder.pos_conv_embed.conv", "conv1d")),
    wav2vec("fp16", kernel(kernels.product_sums_in_its_own_type, f"{_W}.feed_forward.output_dense", "linear")),
    wav2vec(
        "autocast-bf16", kernel(kernels.softmax_gradient_lacks_the_sum, f"{_W}.attention", "softmax"), backward=True
    ),
]
