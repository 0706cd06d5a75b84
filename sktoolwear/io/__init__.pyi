from ._models import load_model as load_model
from ._models import read_model_info as read_model_info
from ._models import save_model as save_model
from ._signal import read_signal as read_signal
from ._split import split_cuts as split_cuts
