"""Statistics, tables and figures, from the database alone."""

from pqtap_eval.baselines import Cost, costs
from pqtap_eval.noise import NoiseFloor, noise_floor
from pqtap_eval.quicklook import overview

__all__ = ["Cost", "NoiseFloor", "costs", "noise_floor", "overview"]
