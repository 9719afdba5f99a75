"""Export a language model to ONNX, with sample inputs. It runs in a Python that has torch and transformers.

Usage: python _export_onnx.py MODEL FOLDER

FOLDER gets model.onnx, and 00.npz, 01.npz and so on: one for each text, all padded to one length.
"""

import sys
from pathlib import Path

import numpy
import torch
import transformers

TOKENS, ANSWER_TOKENS = 24, 8
TEXTS = [
    ("Translate to German: The house is wonderful, and the garden is large.", "Das Haus ist wunderbar, und der Garten"),
    ("Answer the question: what is the boiling point of water at sea level?", "It boils at 100 degrees Celsius there"),
    ("Summarize: The committee met on Tuesday and put off the vote until spring.", "The vote was put off until spring"),
    ("Is this review positive or negative? I hated every minute of it.", "The review is negative, and very much so"),
    ("def add(a, b): return a + b. What does add(2, 40) give?", "It gives 42, the sum of both numbers"),
    ("Hello!", "Hello, how can I help you today?"),
    ("Who wrote Pride and Prejudice, and in which year?", "It was written in the year 1813 by Austen"),
    ("Translate to French: We will meet at the station at nine.", "Nous nous retrouverons à la gare à neuf heures"),
    ("Q: 17 * 23 = ? Think step by step.", "17 times 20 is 340, and 17 times 3 is 51"),
    ("Write a short poem about rain on a tin roof.", "The rain taps softly on the roof all night"),
    ("URGENT!!! Visit example.com/offer to claim your $500 prize", "This message is spam, so do not answer it"),
]


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, decoder_input_ids=None):
        more = {} if decoder_input_ids is None else {"decoder_input_ids": decoder_input_ids}
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False, **more).logits


def main(name, folder):
    two_parts = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if two_parts else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(name, dtype=torch.float32, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    folder.mkdir(parents=True, exist_ok=True)
    for number, (text, answer) in enumerate(TEXTS):
        found = tokenizer([text], padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np")
        inputs = {key: found[key] for key in ("input_ids", "attention_mask")}
        if two_parts:
            ids = [model.config.decoder_start_token_id, *tokenizer(answer).input_ids]
            inputs["decoder_input_ids"] = numpy.array([ids[:ANSWER_TOKENS]])
        numpy.savez(folder / f"{number:02}.npz", **inputs)
    lengths = {key: {0: "batch", 1: "answer" if key.startswith("decoder") else "tokens"} for key in inputs}
    with torch.no_grad():
        torch.onnx.export(
            Logits(model).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            folder / "model.onnx",
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_axes=lengths,
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
