"""The public path of `split_cuts`: a lazy package can export only its own modules' names."""

from ..preprocessing._split import split_cuts as split_cuts
