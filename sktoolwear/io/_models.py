"""The public paths of model files: a lazy package can export only its own modules' names."""

from ..storage import load_model as load_model
from ..storage import read_model_info as read_model_info
from ..storage import save_model as save_model
