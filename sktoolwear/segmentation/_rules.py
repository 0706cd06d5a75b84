"""The judgement in finding a cut, as named values that a fitted segmenter keeps."""

from dataclasses import dataclass

from .._core.stored import StoredComponent


@dataclass
class Rules(StoredComponent, kind="engagement"):
    """Where idling ends and steady cutting begins. A share is of the recording, unless it says."""

    # A block is long enough to average over teeth, and short enough to place an edge.
    block_seconds: float = 0.02
    most_blocks: int = 200
    wanted_blocks: int = 48
    blocks_per_gap: int = 4
    min_block_samples: int = 8
    # Fewer blocks than this leave nothing after smoothing.
    min_blocks: int = 16
    # A pause of this many seconds parts two passes; in a short recording, a shorter one does too.
    min_gap: float = 0.4

    # The machine rests in the blocks that vibrate least or, failing that, whose levels are lowest.
    rest_blocks: int = 5
    rest_level_weight: float = 0.25
    # A flat block at this many times the channel's lowest level is clipped, not quiet.
    clipped_level: float = 1.01
    # This share of a channel's mean power keeps digital silence from outweighing other changes.
    silence_floor: float = 1e-3
    # Spikes raise that mean by this factor at most.
    spike_power: float = 10.0

    # A channel tells idle from cutting only if its magnitude changes by this factor, and by this
    # many times its jitter.
    min_contrast: float = 1.5
    jitter_factor: float = 8.0
    # Beyond this factor a cut is no more of a cut, so a loud pass does not hide a quiet one.
    full_contrast: float = 4.0

    # Loud stretches that are all this brief are impacts, unless one fills this share.
    knock_seconds: float = 0.15
    knock_share: float = 0.85
    # So are longer ones that together are this rare.
    burst_seconds: float = 1.0
    burst_share: float = 0.06
    # At an end of the recording, a loud stretch above this share is a cut that was cut short.
    cut_end_share: float = 0.04

    # Whether the quiet state must prove to be idling, and no lighter load.
    needs_proof: bool = True
    # Without that, loud ends below these shares are an idle machine around a quieter cut.
    both_ends_share: float = 0.0
    one_end_share: float = 0.0
    # The proof: cutting is this many times louder, and the two states leave no more than this share
    # of the activity's standard deviation unexplained.
    clear_contrast: float = 2.6
    most_unexplained: float = 0.6
    # `min_contrast` is enough if they leave less, and that is under this share of their distance.
    crisp_unexplained: float = 0.45
    crisp_share: float = 0.15
    # A dip in mid-recording of under this share must leave as little, at any contrast.
    dip_share: float = 0.1
    # At this contrast a single cut may be uneven, and counts even among steady pieces.
    sure_contrast: float = 8.0
    # Somewhere, the signal changes by `min_contrast` within this share.
    edge_share: float = 0.04
    # A state holds still if it moves by less than this share of the change.
    level_tolerance: float = 0.1

    # Vibration that grows by this factor shows the pauses.
    idle_contrast: float = 3.0
    # Within this factor of its lowest it marks one, and there a drifting level is read.
    pause_contrast: float = 1.25
    # A drift is nowhere this many times faster than on average.
    drift_unevenness: float = 4.0

    # Passes of this share of the longest are kept with it.
    pass_share: float = 0.2

    # Cutting is steady while the magnitude stays within this share of the pass's median, or within
    # this many times its scatter.
    steady_tolerance: float = 0.08
    scatter_factor: float = 2.0
    # A plateau lasts this many blocks, and one of this many parts of its pass.
    plateau_blocks: int = 4
    plateau_parts: int = 12
    # The widest median, in blocks, that calms a plateau.
    max_median_blocks: int = 31

    # method="difference": the smoothing in tooth periods, as the paper's equation 5 gives; the
    # standard deviations by which an edge exceeds the mean change; its share of the top force.
    smoothing_teeth: int = 5
    edge_deviations: float = 0.5
    edge_height: float = 0.1

    # method="trim": what is dropped at each end.
    trimmed_share: float = 0.025
