from ._report import prepare as prepare
from ._report import split_model as split_model
from ._stager import stages_of as stages_of
from ._tracking import DEFAULT_RISK as DEFAULT_RISK
from ._tracking import Tracker as Tracker
