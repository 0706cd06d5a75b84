"""The public path of `split_cuts`: a lazy package can export only its own modules' names."""

from ..segmentation import split_cuts as split_cuts
