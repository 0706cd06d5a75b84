from ._report import prepare as prepare
from ._report import split_model as split_model
from ._tracker import Tracker as Tracker
