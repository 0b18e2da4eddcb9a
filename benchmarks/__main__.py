"""`python -m benchmarks`: print the table of docs/performance.md."""

import platform
import warnings
from importlib.metadata import version
from pathlib import Path

import click
from joblib import cpu_count
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_limits

from benchmarks import commands, features, peers, scale

BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        peers.best_split,
        peers.selectors,
        peers.split_net,
        peers.reading,
        features.blend,
        features.panel_growth,
        features.designs,
        features.gaps,
        features.likelihoods,
        features.levels,
        scale.growth,
        scale.memory,
        scale.workers,
        commands.start_up,
        commands.tall_gaps,
        commands.compare,
        commands.large_files,
        commands.first_run,
    )
}


@click.command(epilog="\b\n" + "\n".join(f"{name:<16}{run.__doc__}" for name, run in BENCHMARKS.items()))
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)), metavar="[NAME]...")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of the real tables. Without it, data of their shapes is simulated.",
)
def main(names: tuple[str, ...], data: Path | None) -> None:
    """Run the named benchmarks, or all of them, and print a Markdown table."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn", "abess"))
    click.echo(
        f"{platform.system()} {platform.machine()} ({get_host_cpu_name()}), {cpu_count()} cores; "
        f"Python {platform.python_version()}, {libraries}.\n"
    )
    click.echo("| Measure | Cost | Against | Ratio |\n|---|--:|--:|--:|")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in names or BENCHMARKS:
            for row in BENCHMARKS[name](data):
                click.echo(row)


if __name__ == "__main__":
    main()
