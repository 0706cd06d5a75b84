"""The networks as plain ``torch.nn.Module`` classes.

Each trainable one takes ``n_channels`` and ``n_outputs``, and has ``features(x)``, the input of its
last layer, and ``head``, that layer.
"""

from ._bilstm import BiLSTM
from ._cnn import CNN
from ._committee import ResNetCommittee
from ._dense import Dense
from ._hi_mdtcn import HiMDTCN
from ._resnet import MultiScaleResNet
from ._rnn import RNN
from ._transformer import Transformer
from ._vgg16 import VGG16

__all__ = [
    "CNN",
    "RNN",
    "VGG16",
    "BiLSTM",
    "Dense",
    "HiMDTCN",
    "MultiScaleResNet",
    "ResNetCommittee",
    "Transformer",
]
