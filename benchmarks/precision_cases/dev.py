"""The cases that the rules of `compare` may be tuned on."""

from functools import partial

import torch
from transformers import (
    BertModel,
    Dinov2Model,
    GPTNeoXForCausalLM,
    LlamaForCausalLM,
    ResNetForImageClassification,
    ResNetModel,
    T5ForConditionalGeneration,
    Wav2Vec2ForCTC,
    WhisperForConditionalGeneration,
)

from benchmarks.precision_cases import changes, kernels
from benchmarks.precision_cases.case import (
    SDPA,
    TO_EAGER,
    TO_SDPA,
    Case,
    Fault,
    Subject,
    forward,
    kernel,
    setting,
    weight,
)
from benchmarks.precision_cases.inputs import OTHER_TEXT, TEXT, cut_vocabulary, noise, tokens
from benchmarks.precision_cases.ports import (
    channels_last,
    compiled,
    data_parallel,
    fused_gate_up,
    fused_norms,
    fused_qkv,
    unfused_norms,
)


def _llama(layers=None, start=0, **options):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    ids = tokens(name, TEXT)["input_ids"]
    inputs = {"input_ids": ids, "position_ids": start + torch.arange(ids.shape[1])[None], "use_cache": False}
    if not layers:
        return LlamaForCausalLM.from_pretrained(name, **options), inputs
    return cut_vocabulary(LlamaForCausalLM.from_pretrained(name, num_hidden_layers=layers, **options), inputs)


def _t5(layers=8, **options):
    name = "google/flan-t5-small"
    model = T5ForConditionalGeneration.from_pretrained(name, num_layers=layers, num_decoder_layers=layers, **options)
    answer = tokens(name, "<pad>" + OTHER_TEXT)["input_ids"]
    return cut_vocabulary(model, tokens(name, TEXT) | {"decoder_input_ids": answer, "use_cache": False})


def _bert(**options):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = BertModel.from_pretrained(name, num_hidden_layers=2, add_pooling_layer=False, **options)
    return cut_vocabulary(model, tokens(name, TEXT, OTHER_TEXT))


def _whisper(**options):
    name, frames = "openai/whisper-tiny", 40
    model = WhisperForConditionalGeneration.from_pretrained(name, encoder_layers=2, decoder_layers=1, **options)
    positions = model.model.encoder.embed_positions
    positions.weight.data = positions.weight.data[:frames].clone()
    model.config.max_source_positions = positions.num_embeddings = frames
    sound, text = noise(1, 80, 2 * frames, axes=2) / 2, tokens(name, OTHER_TEXT)["input_ids"]
    return cut_vocabulary(model, {"input_features": sound, "decoder_input_ids": text, "use_cache": False})


def _resnet(whole, dtype, **_):
    cut = {} if whole else {"depths": [2, 1], "hidden_sizes": [256, 512], "out_features": None, "out_indices": None}
    kind = ResNetForImageClassification if whole else ResNetModel
    model = kind.from_pretrained("microsoft/resnet-50", dtype=dtype, **cut)
    return model, {"pixel_values": noise(1, 3, 64, 64, axes=2) if whole else noise(2, 3, 40, 40, axes=2)}


def _vit(**options):
    model = Dinov2Model.from_pretrained(
        "facebook/dinov2-small", num_hidden_layers=2, out_features=None, out_indices=None, **options
    )
    return model, {"pixel_values": noise(1, 3, 70, 70, axes=2)}


def _neox(layers, start=0, **options):
    name = "EleutherAI/pythia-70m"
    ids = tokens(name, TEXT)["input_ids"]
    inputs = {"input_ids": ids, "position_ids": start + torch.arange(ids.shape[1])[None], "use_cache": False}
    return cut_vocabulary(GPTNeoXForCausalLM.from_pretrained(name, num_hidden_layers=layers, **options), inputs)


def _wav2vec(**options):
    model = Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=1, **options)
    return model, {"input_values": noise(1, 2400, axes=1)}


llama_full = partial(Case, Subject("llama-full", _llama), casts=False)
llama = partial(Case, Subject("llama", partial(_llama, 2)))
llama_far = partial(Case, Subject("llama-far", partial(_llama, 1, start=2040)))
t5_full = partial(Case, Subject("t5-full", _t5), casts=False)
t5 = partial(Case, Subject("t5", partial(_t5, 1)))
bert = partial(Case, Subject("bert", _bert, "last_hidden_state"))
whisper = partial(Case, Subject("whisper", _whisper), casts=False)
resnet_full = partial(Case, Subject("resnet-full", partial(_resnet, True)))
resnet = partial(Case, Subject("resnet", partial(_resnet, False), "pooler_output"))
vit = partial(Case, Subject("vit", _vit, "last_hidden_state"))
neox_full = partial(Case, Subject("neox-full", partial(_neox, 6)), attention=SDPA)
neox = partial(Case, Subject("neox", partial(_neox, 2, start=1500)))
wav2vec = partial(Case, Subject("wav2vec", _wav2vec), casts=False)

_L, _ROTARY = "model.layers.1", "model.rotary_emb"
_LLAMA = [
    llama("fp32", attention=TO_SDPA),
    llama("fp16"),
    llama("bf16"),
    llama("autocast-bf16"),
    llama("bf16", ports=(data_parallel,)),
    llama("fp16", ports=(fused_qkv, fused_gate_up)),
    llama("bf16", ports=(fused_norms,)),
    llama("bf16", ports=(compiled, fused_norms, fused_qkv), attention=TO_SDPA),
    llama("bf16", attention=SDPA),
    llama("bf16", backward=True),
    llama("fp16", backward=True),
    llama("autocast-bf16", backward=True),
    llama("autocast-fp16", backward=True),
    llama_far("bf16"),
    llama_far("fp16"),
    llama("fp32", setting("eps", "argument", "model.layers.*.input_layernorm", "add", variance_epsilon=1e-6)),
    llama("bf16", setting("scale", "argument", f"{_L}.self_attn", "mul", scaling=576**-0.5)),
    llama("fp16", forward("gelu-for-silu", "argument", "model.layers.*.mlp.act_fn", "gelu", changes.plain_gelu)),
    llama("bf16", weight("transposed", f"{_L}.self_attn.o_proj", "linear", changes.transposed)),
    llama("fp16", weight("interleaved", "model.layers.*.self_attn.k_proj", "linear", changes.interleaved_heads)),
    llama("bf16", weight("theta", _ROTARY, "mul", lambda base: base**0.8, "inv_freq")),
    llama("fp16", forward("fp8-values", "type", f"{_L}.self_attn.v_proj", "", changes.through_fp8), casts=False),
    llama("bf16", kernel(kernels.product_drops_last_block, f"{_L}.mlp.down_proj", "linear")),
    llama("fp16", kernel(kernels.product_sums_in_its_own_type, f"{_L}.mlp.down_proj", "linear")),
    llama("fp16", kernel(kernels.rsqrt_lacks_its_newton_step, "model.layers.*.post_attention_layernorm", "rsqrt")),
    llama("bf16", kernel(kernels.mean_counts_padding, f"{_L}.input_layernorm", "mean")),
    llama("autocast-bf16", kernel(kernels.silu_is_hard_swish, f"{_L}.mlp.act_fn", "silu")),
    llama("bf16", kernel(kernels.softmax_uses_base_two, f"{_L}.self_attn", "softmax"), (data_parallel,)),
    llama("bf16", kernel(kernels.attention_sees_the_next_token, f"{_L}.self_attn", "attention"), attention=SDPA),
    llama("fp16", kernel(kernels.attention_sees_the_next_token, f"{_L}.self_attn", "attention"), attention=TO_SDPA),
    llama(
        "bf16",
        forward("one-plus-weight", "argument", f"{_L}.input_layernorm", "add", changes.norm_adds_one_to_its_weight),
        (fused_norms,),
    ),
    llama("fp16", setting("eps", "argument", "model.layers.0.input_layernorm", eps=1e-3), (fused_norms,)),
    llama("fp32", kernel(kernels.silu_gradient_lacks_a_term, f"{_L}.mlp.act_fn", "silu"), backward=True),
    llama("autocast-fp16", kernel(kernels.silu_gradient_lacks_a_term, f"{_L}.mlp.act_fn", "silu"), backward=True),
    llama("bf16", kernel(kernels.softmax_gradient_lacks_the_sum, f"{_L}.self_attn", "softmax"), backward=True),
    llama(
        "bf16",
        forward("own-gradient", "gradient", f"{_L}.mlp.act_fn", "", changes.silu_with_its_own_gradient, backward=True),
        backward=True,
    ),
    llama_far("bf16", forward("angles", "type", _ROTARY, "to|mul", changes.angles_in_the_models_type)),
    llama_far("fp16", forward("angles", "type", _ROTARY, "to|mul", changes.angles_in_the_models_type)),
    llama_far("bf16", Fault("frequencies", "type", _ROTARY, "to|mul", changes.frequencies_in_bf16)),
    llama_far("bf16", kernel(kernels.cos_reduces_with_a_short_pi, _ROTARY, "cos")),
]

_B = "encoder.layer.1"
_ACTIVATION = f"{_B}.intermediate.intermediate_act_fn"
_BERT = [
    bert("fp16"),
    bert("bf16", attention=TO_SDPA),
    bert("fp32", ports=(fused_qkv, unfused_norms)),
    bert("fp16", ports=(compiled,), attention=TO_EAGER),
    bert("bf16", backward=True),
    bert("autocast-fp16", backward=True),
    bert("fp32", ports=(data_parallel, fused_qkv), backward=True),
    bert("fp32", setting("eps", "argument", f"{_B}.output.LayerNorm", "layer_norm", eps=1e-5)),
    bert("fp16", setting("eps", "argument", "embeddings.LayerNorm", "layer_norm", eps=1e-3)),
    bert("fp32", forward("tanh-gelu", "argument", _ACTIVATION, "gelu", changes.tanh_gelu)),
    bert("bf16", forward("tanh-gelu", "argument", _ACTIVATION, "gelu", changes.tanh_gelu)),
    bert("fp16", setting("dropout-on", "argument", f"{_B}.output.dropout", "dropout", training=True)),
    bert("fp16", weight("transposed", f"{_B}.attention.self.key", "linear", changes.transposed), (compiled,)),
    bert("bf16", weight("no-bias", f"{_B}.intermediate.dense", "linear", torch.zeros_like, "bias")),
    bert("fp16", weight("eight-bits", f"{_B}.output.dense", "linear", changes.eight_bits)),
    bert(
        "fp16",
        Fault(
            "keys-for-values",
            "weight",
            f"{_B}.attention.self.qkv_proj",
            "linear",
            weight("", "", "", changes.last_two_thirds_swapped).change,
            also=(f"{_B}.attention.self",),
        ),
        (fused_qkv,),
    ),
    bert("fp32", kernel(kernels.gelu_is_the_tanh_form, _ACTIVATION, "gelu")),
    bert("fp16", kernel(kernels.gelu_is_the_sigmoid_form, _ACTIVATION, "gelu")),
    bert("fp32", kernel(kernels.norm_divides_by_n_less_one, "encoder.layer.*.output.LayerNorm", "layer_norm")),
    bert("fp32", kernel(kernels.product_rounds_inputs_to_ten_bits, f"{_B}.intermediate.dense", "linear")),
    bert("bf16", kernel(kernels.product_leaves_a_tile_unwritten, f"{_B}.attention.self.value", "linear")),
    bert("fp16", kernel(kernels.attention_ignores_its_mask, f"{_B}.attention.self", "attention"), attention=TO_SDPA),
    bert("bf16", kernel(kernels.gather_wraps_its_index, "embeddings.word_embeddings", "embedding")),
    bert("bf16", kernel(kernels.gelu_gradient_lacks_a_term, _ACTIVATION, "gelu"), backward=True),
    bert("fp32", kernel(kernels.gelu_gradient_is_of_the_tanh_form, _ACTIVATION, "gelu"), backward=True),
    bert(
        "fp16",
        kernel(kernels.norm_gradient_takes_statistics_as_constant, f"{_B}.attention.output.LayerNorm", "layer_norm"),
        backward=True,
    ),
    bert(
        "fp32",
        kernel(kernels.table_gradient_loses_repeated_tokens, "embeddings.word_embeddings", "embedding"),
        backward=True,
    ),
]

_E, _D = "encoder.block.0.layer", "decoder.block.0.layer"
_T5 = [
    t5("fp16"),
    t5("bf16", ports=(fused_norms, fused_qkv)),
    t5("fp32", attention=TO_SDPA),
    t5("autocast-bf16", backward=True),
    t5("bf16", setting("scale", "argument", f"{_D}.1.EncDecAttention", "mul", scaling=0.125)),
    t5(
        "fp32",
        setting(
            "bucket-distance",
            "argument",
            f"{_E}.0.SelfAttention",
            "div",
            also=(f"{_E}.0.SelfAttention.relative_attention_bias",),
            relative_attention_max_distance=64,
        ),
    ),
    t5("bf16", forward("relu-for-gelu", "argument", f"{_E}.1.DenseReluDense.act", "relu", changes.relu)),
    t5("fp16", forward("variance", "type", f"{_E}.1.layer_norm", "pow", changes.variance_in_the_models_type)),
    t5("fp16", kernel(kernels.softmax_keeps_the_maximum, f"{_E}.0.SelfAttention", "softmax")),
    t5("fp16", kernel(kernels.tanh_is_a_short_fraction, f"{_D}.2.DenseReluDense.act", "tanh")),
    t5("bf16", kernel(kernels.product_repeats_a_row, f"{_D}.1.EncDecAttention.k", "linear")),
    t5("bf16", kernel(kernels.tanh_gradient_lacks_the_square, f"{_D}.2.DenseReluDense.act", "tanh"), backward=True),
    t5(
        "fp32",
        forward("detached", "gradient", f"{_D}.1.layer_norm", "", changes.norm_with_detached_variance, backward=True),
        backward=True,
    ),
]

_R = "encoder.stages.0.layers.1"
_RESNET = [
    resnet("fp16"),
    resnet("fp32", ports=(channels_last,)),
    resnet("autocast-bf16", ports=(data_parallel,)),
    resnet("bf16", backward=True),
    resnet("autocast-fp16", backward=True),
    resnet("fp16", setting("eps", "argument", f"{_R}.layer.1.normalization", "batch_norm", eps=1e-1)),
    resnet("bf16", setting("training", "argument", f"{_R}.layer.0.normalization", "batch_norm", training=True)),
    resnet("fp16", setting("reflect", "argument", f"{_R}.layer.1.convolution", "pad|conv2d", padding_mode="reflect")),
    resnet("bf16", forward("average-pool", "argument", "embedder.pooler", "avg_pool2d", changes.average_pool)),
    resnet("fp16", weight("transposed", f"{_R}.layer.1.convolution", "conv2d", changes.transposed)),
    resnet("bf16", weight("no-mean", f"{_R}.layer.2.normalization", "batch_norm", torch.zeros_like, "running_mean")),
    resnet("bf16", kernel(kernels.convolution_pads_with_the_edge, f"{_R}.layer.1.convolution", "conv2d")),
    resnet("fp32", kernel(kernels.convolution_rounds_inputs_to_ten_bits, f"{_R}.layer.0.convolution", "conv2d")),
    resnet("fp16", kernel(kernels.batch_norm_omits_the_root, f"{_R}.layer.0.normalization", "batch_norm")),
    resnet("autocast-bf16", kernel(kernels.pool_pads_on_one_side, "embedder.pooler", "max_pool2d")),
    resnet("fp16", kernel(kernels.add_skips_the_tail, _R, "add")),
    resnet("bf16", kernel(kernels.relu_gradient_passes_at_zero, f"{_R}.layer.1.activation", "relu"), backward=True),
    resnet("fp32", kernel(kernels.weight_gradient_drops_a_sample, f"{_R}.layer.1.convolution", "conv"), backward=True),
]

_W = "model.encoder.layers.1"
_WHISPER = [
    whisper("fp16"),
    whisper("bf16", ports=(fused_qkv,), attention=TO_SDPA),
    whisper("autocast-bf16", backward=True),
    whisper("fp32", setting("eps", "argument", f"{_W}.final_layer_norm", "layer_norm", eps=1e-3)),
    whisper("fp16", weight("flipped", "model.encoder.conv2", "conv1d", lambda taps: taps.flip(-1))),
    whisper("fp16", kernel(kernels.convolution_drops_a_channel, "model.encoder.conv1", "conv1d")),
    whisper("fp16", kernel(kernels.softmax_counts_padding, "model.decoder.layers.0.encoder_attn", "softmax")),
    whisper("bf16", kernel(kernels.product_adds_bias_twice, f"{_W}.fc1", "linear")),
    whisper("bf16", kernel(kernels.attention_ignores_its_scale, f"{_W}.self_attn", "attention"), attention=TO_SDPA),
    whisper("autocast-bf16", kernel(kernels.gelu_gradient_lacks_a_term, f"{_W}.activation_fn", "gelu"), backward=True),
]

_V = "encoder.layer.1"
_VIT = [
    vit("bf16"),
    vit("autocast-fp16", attention=TO_SDPA),
    vit("fp16", backward=True),
    vit("bf16", weight("not-loaded", f"{_V}.layer_scale1", "mul", torch.ones_like, "lambda1")),
    vit("fp16", kernel(kernels.norm_keeps_the_mean, f"{_V}.norm2", "layer_norm")),
    vit("bf16", kernel(kernels.norm_uses_the_row_before, f"{_V}.norm1", "layer_norm")),
    vit("fp16", kernel(kernels.product_gradient_drops_last_block, f"{_V}.mlp.fc1", "linear"), backward=True),
]

_N, _S, _F = "gpt_neox.layers.1", "wav2vec2.encoder.layers.0", "wav2vec2.feature_extractor.conv_layers"
_NEOX_AND_WAV2VEC = [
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
    wav2vec("fp16", setting("scale", "argument", f"{_S}.attention", "mul", scaling=1.0)),
    wav2vec("bf16", weight("flipped", f"{_F}.2.conv", "conv1d", lambda taps: taps.flip(-1))),
    wav2vec("fp16", weight("no-bias", f"{_S}.final_layer_norm", "layer_norm", torch.zeros_like, "bias")),
    wav2vec("fp16", forward("fp8-keys", "type", f"{_S}.attention.k_proj", "to", changes.through_fp8)),
    wav2vec("bf16", kernel(kernels.norm_takes_half_the_groups, f"{_F}.0.layer_norm", "group_norm")),
    wav2vec("fp16", kernel(kernels.convolution_pads_with_the_edge, "wav2vec2.encoder.pos_conv_embed.conv", "conv1d")),
    wav2vec("fp16", kernel(kernels.product_sums_in_its_own_type, f"{_S}.feed_forward.output_dense", "linear")),
    wav2vec(
        "autocast-bf16", kernel(kernels.softmax_gradient_lacks_the_sum, f"{_S}.attention", "softmax"), backward=True
    ),
]

# transformers keeps these in fp32, since their results do not fit fp16.
_MLP = "encoder.block.{}.layer.1.DenseReluDense"
_LAST_PRODUCTS = tuple(f"{_MLP.format(block)}.wo" for block in range(8))
_FULL_DEPTH = [
    llama_full("bf16"),
    llama_full("fp16"),
    llama_full("autocast-bf16", attention=TO_SDPA),
    llama_full("bf16", backward=True),
    t5_full("bf16"),
    t5_full("fp16"),
    resnet_full("bf16"),
    llama_full("bf16", kernel(kernels.product_drops_last_block, "model.layers.22.self_attn.o_proj", "linear")),
    llama_full("fp16", kernel(kernels.softmax_has_a_rough_exp, "model.layers.17.self_attn", "softmax")),
    llama_full(
        "fp16",
        forward("variance", "type", "model.layers.*.input_layernorm", "pow", changes.variance_in_the_models_type),
    ),
    t5_full(
        "fp16", Fault("all-in-fp16", "type", _MLP.format("*"), "linear", torch.nn.Module.half, also=_LAST_PRODUCTS)
    ),
    resnet_full("fp16", kernel(kernels.relu_stops_at_six, "resnet.encoder.stages.2.layers.*.activation", "relu")),
]

CASES = [*_LLAMA, *_BERT, *_T5, *_RESNET, *_WHISPER, *_VIT, *_NEOX_AND_WAV2VEC, *_FULL_DEPTH]
