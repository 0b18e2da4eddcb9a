"""The `sparsemble` command.

A command imports NumPy and all that builds on it inside its function, so that `--help` is instant.
"""

import click

from sparsemble._version import __version__
from sparsemble.cli.check import check
from sparsemble.cli.compare import compare
from sparsemble.cli.demo import demo
from sparsemble.cli.fit import fit
from sparsemble.cli.predict import predict
from sparsemble.cli.select import select
from sparsemble.cli.study import study
from sparsemble.cli.validate import validate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="sparsemble")
def main() -> None:
    """Regression with many variables and few rows: what predicts, what matters, and how sure."""


main.add_command(check)
main.add_command(compare)
main.add_command(demo)
main.add_command(fit)
main.add_command(predict)
main.add_command(select)
main.add_command(study)
main.add_command(validate)
