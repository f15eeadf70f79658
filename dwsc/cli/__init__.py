"""The dwsc command. Exit status: 0 done, 1 some work failed, 2 bad input or usage."""

import click

from dwsc import __version__
from dwsc.cli.commands import command_for
from dwsc.cli.label import Label
from dwsc.jobs import JOBS


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="dwsc")
def main() -> None:
    """Learn to label large CT volumes, signals and tables from few examples.

    Start with: dwsc demo
    """


#: In the order of the work: `label` comes after the demo, and before training.
_COMMANDS = {"demo": JOBS["demo"], "label": Label, **JOBS}
_GROUPS = {
    "": main,
    "signals": _InOrder(
        "signals", help="Classify signals and texture patches by their wavelet bands."
    ),
}

for _words, _job in _COMMANDS.items():
    _group, _, _name = _words.rpartition(" ")
    if _group:
        main.add_command(_GROUPS[_group])
    _GROUPS[_group].add_command(command_for(_name, _job))
