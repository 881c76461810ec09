"""A small network for images of 8 by 8 pixels. `acquire` seeds torch before each run."""

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

STEPS, BATCH = 150, 64


class Classifier:
    """`predict` is enough for scores. With `predict_proba` and `classes_` it can also choose what to label."""

    def __init__(self, network: nn.Module, classes: np.ndarray) -> None:
        self.network, self.classes_ = network, classes

    @torch.no_grad()
    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        return self.network(pixels(rows)).softmax(dim=1).numpy()

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


def pixels(rows: pd.DataFrame) -> torch.Tensor:
    return torch.from_numpy(np.stack([Image.open(path) for path in rows["image"]])).unsqueeze(1) / 255


def fit(train: pd.DataFrame) -> Classifier:
    classes, labels = np.unique(train["digit"], return_inverse=True)
    images, targets = pixels(train), torch.from_numpy(labels)
    network = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 6 * 6, len(classes)))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(STEPS):
        batch = torch.randint(len(images), (BATCH,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[batch]), targets[batch]).backward()
        optimiser.step()
    return Classifier(network.eval(), classes)
