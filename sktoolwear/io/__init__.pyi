from ._signal import read_signal as read_signal
from ._split import split_cuts as split_cuts
from ._storage import load_model as load_model
from ._storage import read_model_info as read_model_info
from ._storage import save_model as save_model
