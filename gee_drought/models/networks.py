"""The neural networks. No other module imports torch."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from gee_drought.core.progress import shows_bars, track
from gee_drought.models.registry import (
    CNNParameters,
    ConvLSTMParameters,
    DFNNParameters,
    NetworkParameters,
    SequenceParameters,
)
from gee_drought.models.regressor import Regressor, centre_and_spread

HELD_BACK = 0.15
ROWS_AT_ONCE = 2048


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def _one_thread() -> Iterator[None]:
    """Batches this small gain little from more threads, and those stall badly when anything else is running."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Network(NetworkParameters, Regressor):
    """Scaling, training and saving, shared by all the networks."""

    # Torch has one stream of random numbers for the whole process.
    fits_in_threads = False

    @abstractmethod
    def build(self, features: int) -> nn.Module:
        """A module from scaled inputs to (row, 1)."""

    def _fit(self, inputs: NDArray, target: NDArray, seed: int) -> None:
        own_month = inputs if inputs.ndim == 2 else inputs[:, -1]
        own_pixel = own_month[..., self.patch // 2, self.patch // 2] if inputs.ndim == 5 else own_month
        if np.isnan(own_pixel).any():
            raise ValueError("Input X contains NaN in a row's own month and pixel. Only the others may be missing.")
        self.centre_, self.spread_ = centre_and_spread(own_pixel)
        x, y = self._scaled(inputs), torch.tensor(target, dtype=torch.float32, device=device())
        with _one_thread(), torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
            torch.manual_seed(seed)
            self.module_ = self.build(self.n_features_in_).to(device())
            self._train(x, y)
        self.module_.eval()

    def _train(self, x: torch.Tensor, y: torch.Tensor) -> None:
        split = len(y) - (max(1, int(HELD_BACK * len(y))) if self.patience else 0)
        if not split:
            raise ValueError("1 sample is too few to hold some back. Give more rows, or set patience=0.")
        optimiser = torch.optim.Adam(self.module_.parameters(), self.learning_rate)
        best, best_epoch, best_state = np.inf, 0, None
        epochs = range(self.epochs)
        for epoch in track(epochs, f"Epochs of {self.name}") if shows_bars() else epochs:
            self.module_.train()
            for batch in torch.randperm(split).split(int(self.batch_size)):
                optimiser.zero_grad()
                inputs = nn.functional.dropout(x[batch], self.input_dropout)
                nn.functional.mse_loss(self.module_(inputs)[:, 0], y[batch]).backward()
                optimiser.step()
            if self.patience:
                loss = float(nn.functional.mse_loss(self._apply(x[split:]), y[split:]))
                if loss < best:
                    best, best_epoch, best_state = loss, epoch, copy.deepcopy(self.module_.state_dict())
                if epoch - best_epoch >= self.patience:
                    break
        if best_state:
            self.module_.load_state_dict(best_state)

    def _predict(self, inputs: NDArray) -> NDArray:
        return self._apply(self._scaled(inputs)).cpu().numpy()

    def _apply(self, x: torch.Tensor) -> torch.Tensor:
        self.module_.eval()
        with torch.no_grad():
            return torch.cat([self.module_(batch)[:, 0] for batch in x.split(ROWS_AT_ONCE)])

    def _scaled(self, inputs: NDArray) -> torch.Tensor:
        """A month that is missing from a sequence reads as the training mean."""
        shape = (-1, 1, 1) if inputs.ndim == 5 else (-1,)
        centre, spread = (part.astype(np.float32).reshape(shape) for part in (self.centre_, self.spread_))
        return torch.from_numpy(np.nan_to_num((inputs - centre) / spread, copy=False)).float().to(device())

    def arrays(self) -> dict[str, NDArray]:
        weights = {f"module.{name}": tensor.cpu().numpy() for name, tensor in self.module_.state_dict().items()}
        return {"centre": self.centre_, "spread": self.spread_, **weights}

    def restore(self, arrays: dict[str, NDArray]) -> None:
        self.centre_, self.spread_ = arrays["centre"], arrays["spread"]
        self.n_features_in_ = len(self.centre_)
        self.module_ = self.build(self.n_features_in_).to(device())
        state = {name: torch.tensor(arrays[f"module.{name}"]) for name in self.module_.state_dict()}
        self.module_.load_state_dict(state)


def head(inputs: int, width: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Dropout(dropout), nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 1))


class DFNN(DFNNParameters, Network):
    """A feed-forward network on inputs of shape (row, feature). It maps locally.

    Parameters
    ----------
    width : int
        The units in each of its three hidden layers.
    epochs : int
        The most passes over the training rows.
    batch_size : int
        The rows in each step.
    learning_rate : float
        Adam's step size.
    dropout : float
        The share of units that is dropped before the last hidden layer.
    input_dropout : float
        The share of the inputs that is dropped.
    patience : int
        Training stops after this many epochs without a gain on the last 15% of the rows, which are held back.
        With 0, it uses all rows and all epochs.
    random_state : int, RandomState or None
        Seeds the first weights, the batches and the dropout.
    """

    name = "dfnn"

    def build(self, features: int) -> nn.Module:
        width = self.width
        hidden = [nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        return nn.Sequential(*hidden, head(width, width, self.dropout))


class _FeaturesAsChannels(nn.Module):
    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        return sequence.reshape(len(sequence), -1, sequence.shape[-1]).transpose(1, 2)


class CNN(CNNParameters, Network):
    """Two convolutions along the months, on inputs of shape (row, month, feature). It maps locally.

    Parameters
    ----------
    months : int
        How many months it reads, up to 24. The last is the row's own.
    width : int
        The channels of each convolution.
    pool : int
        How many months are pooled into one afterwards.
    epochs, batch_size, learning_rate, dropout, input_dropout, patience, random_state
        As in `DFNN`.
    """

    name = "cnn"

    def build(self, features: int) -> nn.Module:
        width, pool = self.width, int(self.pool)
        return nn.Sequential(
            _FeaturesAsChannels(),
            nn.Conv1d(features, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool1d(pool, ceil_mode=True),
            head(width * math.ceil(self.months / pool), width, self.dropout),
        )


class _LastState(nn.LSTM):
    def forward(self, sequence: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        return super().forward(sequence.reshape(len(sequence), -1, self.input_size))[0][:, -1]


class LSTM(SequenceParameters, Network):
    """An LSTM on inputs of shape (row, month, feature). It maps locally.

    Parameters
    ----------
    months : int
        How many months it reads, up to 24. The last is the row's own.
    width : int
        The size of the hidden state.
    epochs, batch_size, learning_rate, dropout, input_dropout, patience, random_state
        As in `DFNN`.
    """

    name = "lstm"

    def build(self, features: int) -> nn.Module:
        width = int(self.width)  # torch refuses the NumPy integers of a search.
        return nn.Sequential(_LastState(features, width, batch_first=True), head(width, width, self.dropout))


class PeepholeConvLSTM(nn.Module):
    """From (row, month, feature, y, x) to the last hidden state. The gates look at the cell state elementwise."""

    def __init__(self, features: int, width: int, patch: int) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(features, 4 * width, 3, padding=1)
        self.from_hidden = nn.Conv2d(width, 4 * width, 3, padding=1, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, width, patch, patch))

    def forward(self, sequence: torch.Tensor) -> torch.Tensor:
        side = self.peepholes.shape[-1]
        patches = sequence.reshape(-1, self.from_input.in_channels, side, side)
        steps = self.from_input(patches).unflatten(0, (len(sequence), -1)).unbind(1)
        hidden = cell = sequence.new_zeros(len(sequence), *self.peepholes.shape[1:])
        for step in steps:
            to_input, to_forget, to_cell, to_output = (step + self.from_hidden(hidden)).chunk(4, dim=1)
            input_gate = torch.sigmoid(to_input + self.peepholes[0] * cell)
            forget_gate = torch.sigmoid(to_forget + self.peepholes[1] * cell)
            cell = forget_gate * cell + input_gate * torch.tanh(to_cell)
            hidden = torch.sigmoid(to_output + self.peepholes[2] * cell) * torch.tanh(cell)
        return hidden


class ConvLSTM(ConvLSTMParameters, Network):
    """A ConvLSTM with peepholes, on inputs of shape (row, month, feature, y, x). It maps locally.

    Parameters
    ----------
    months : int
        How many months it reads, up to 24. The last is the row's own.
    patch : int
        The side of the square of cells around the row's own. It is odd, and at most 9.
    width : int
        The channels of the hidden state.
    pool : int
        The side of the window that pools the last hidden state.
    epochs, batch_size, learning_rate, dropout, input_dropout, patience, random_state
        As in `DFNN`.
    """

    name = "convlstm"

    def build(self, features: int) -> nn.Module:
        width, pool = self.width, int(min(self.pool, self.patch))
        return nn.Sequential(
            PeepholeConvLSTM(features, width, self.patch),
            nn.MaxPool2d(pool, stride=1),
            head(width * (self.patch - pool + 1) ** 2, 2 * width, self.dropout),
        )
