"""Short inputs, and models cut down to them."""

import torch
from torch import nn
from transformers import AutoTokenizer

TEXT = "The compiler was slow, and so the team measured the passes one by one before the release."
OTHER_TEXT = "A wrong kernel gives a wrong answer."
_ROWS = 512


def tokens(repository, *texts):
    return dict(AutoTokenizer.from_pretrained(repository)(list(texts), return_tensors="pt", padding=len(texts) > 1))


def cut_vocabulary(model, inputs):
    """Keeps the first rows of the tables and the rows in use, since msprobe saves a weight with every call."""
    names = [name for name in inputs if name.endswith("input_ids")]
    kept = torch.cat([torch.arange(_ROWS), *(inputs[name].flatten() for name in names)]).unique()
    rows, cut = len(model.get_input_embeddings().weight), {}
    for module in model.modules():
        if isinstance(module, nn.Embedding | nn.Linear) and len(module.weight) == rows:
            whole = module.weight
            module.weight = cut.setdefault(id(whole), (whole, nn.Parameter(whole.data[kept])))[1]  # tied stays tied
            module.padding_idx = None
    return model, inputs | {name: torch.searchsorted(kept, inputs[name]) for name in names}


def noise(*shape, axes):
    """Noise whose power falls with frequency along the last `axes`, as that of pictures and of speech does."""
    dims = list(range(-axes, 0))
    grid = torch.meshgrid(*(torch.fft.fftfreq(shape[dim]) for dim in dims), indexing="ij")
    frequency = sum(axis**2 for axis in grid).sqrt() + 0.02
    white = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.fft.ifftn(torch.fft.fftn(white, dim=dims) / frequency, dim=dims).real
    return (values / values.std()).contiguous()
