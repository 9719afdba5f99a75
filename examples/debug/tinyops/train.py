"""The full job: learn how common each class is. Unlabelled samples are dropped, so a batch may be empty."""

import random

import tinyops

CLASSES = 3
draw = random.Random(0)
shares = [1 / CLASSES] * CLASSES

for _ in range(500):
    labels = [label for label in draw.choices([None, 0, 1, 2], [10, 6, 3, 1], k=4) if label is not None]
    targets = tinyops.smooth_labels(labels, CLASSES, 0.1)
    steps = tinyops.scale([target - shares[i % CLASSES] for i, target in enumerate(targets)], 0.01)
    shares = tinyops.relu([share + sum(steps[i::CLASSES]) for i, share in enumerate(shares)])
    tinyops.synchronize()

print("shares:", *(f"{share:.2f}" for share in shares))
