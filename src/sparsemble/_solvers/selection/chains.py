"""Independent chains of the conditioned subset sampler."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.intercepts import SamplerWithIntercepts
from sparsemble._solvers.selection.sampler import CompactSampler, Sampler
from sparsemble._typing import Floats, Ints

_N_CHECKPOINTS = 20
# Each chain keeps the coefficients of up to about this many passes.
_KEPT_DRAWS = 500
# It keeps its draw of the gaps at every so many checkpoints.
_CHECKPOINTS_PER_GAP_DRAW = 4


class Draw(NamedTuple):
    """The columns of a model, and a draw of their latent values x columns coefficients."""

    columns: Ints
    coefs: Floats


@dataclass(frozen=True)
class Chain:
    """What a chain saw in its counted passes."""

    # Each variable's running frequency at each checkpoint.
    running: Floats
    members: list[Ints]
    draws: list[Draw]
    # The centred latent values at the end.
    values: Floats
    gap_draws: list[Floats]


def checkpoints(n_steps: int, burn_in: int) -> Ints:
    """Return the steps after which frequencies are recorded."""
    return np.unique(np.ceil(np.linspace(burn_in, n_steps, _N_CHECKPOINTS + 1)[1:]).astype(np.int64))


def run_chain(
    design: SelectionDesign, latent: Latent | None, subset_size: int, n_passes: int, seed: int
) -> Chain:
    """Run one chain from the empty model. With no `latent`, the response has normal noise."""
    recorded, burn_in = checkpoints(n_passes, n_passes // 5).tolist(), n_passes // 5
    running = np.zeros((len(recorded), len(design.widths)))
    if not design.can_learn:
        return Chain(running, [np.empty(0, dtype=np.int64)], [], np.empty(0), [])
    has_intercepts = design.data.subjects is not None or design.level_codes
    kind = SamplerWithIntercepts if has_intercepts else CompactSampler if design.is_compact else Sampler
    sampler = kind(design, latent, subset_size, seed)
    walk, members, draws, gap_draws = sampler.walk, [], [], []
    for done in range(1, n_passes + 1):
        sampler.advance()
        if done == burn_in:
            walk.probability_sums[:] = walk.visits[:] = 0.0
        elif done > burn_in:
            members.append(np.flatnonzero(walk.is_member))
            if (n_passes - done) % (1 + n_passes // _KEPT_DRAWS) == 0:
                draws.append(Draw(*sampler.coefficients()))
        if done in recorded:
            running[recorded.index(done)] = walk.probability_sums / np.maximum(walk.visits, 1.0)
        if sampler.has_gaps and done in recorded[::-_CHECKPOINTS_PER_GAP_DRAW]:
            gap_draws.append(sampler.gaps(design.narrow_table))
    return Chain(running, members, draws, sampler.centred, gap_draws)
