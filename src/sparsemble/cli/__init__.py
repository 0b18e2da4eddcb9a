"""The `sparsemble` command.

A command imports NumPy and all that builds on it inside its function, so that `--help` is instant.
"""

import click

from sparsemble._version import __version__
from sparsemble.cli.check import check
from sparsemble.cli.compare import compare
from sparsemble.cli.demo import demo
from sparsemble.cli.export import export
from sparsemble.cli.fit import fit
from sparsemble.cli.panel import panel
from sparsemble.cli.predict import predict
from sparsemble.cli.select import select
from sparsemble.cli.study import study
from sparsemble.cli.transfer import transfer
from sparsemble.cli.validate import validate


class _Commands(click.Group):
    """Refuses a second value for an option that takes one, where click would keep only the last."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_lost_values(command, rest)
        return name, command, rest


def _refuse_lost_values(command: click.Command, arguments: list[str]) -> None:
    options = [one for one in command.params if isinstance(one, click.Option) and not one.is_flag]
    # A twin of the command, whose options all keep every value.
    twin = click.Command(
        None, params=[click.Option([*one.opts, str(one.name)], multiple=True) for one in options]
    )
    given = twin.make_context(
        None, list(arguments), resilient_parsing=True, ignore_unknown_options=True
    ).params
    for option in options:
        if not option.multiple and len(values := dict.fromkeys(given[str(option.name)] or ())) > 1:
            raise click.UsageError(
                f"{option.opts[0]} takes one value, and was given {' and '.join(map(repr, values))}. "
                "Give it once."
            )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="sparsemble")
def main() -> None:
    """Regression with many variables and few rows: what predicts, what matters, and how sure."""


for _command in check, compare, demo, export, fit, panel, predict, select, study, transfer, validate:
    main.add_command(_command)
