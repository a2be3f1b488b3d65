"""The `bugfool` command. No subcommand imports torch before it runs."""

import io
import os
import sys

import typer

from bugfool.cli import attack, audit, files, verify
from bugfool.cli.options import with_groups
from bugfool.cli.reporting import EXIT_STATUS
from bugfool.cli.signals import sigterm_as_ctrl_c
from bugfool.core.errors import InputError, ModelStopped

app = typer.Typer(
    help="Test a classifier against adversarial examples that hide in plain sight.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (attack.attack, attack.attack_audio, audit.audit, audit.harden, verify.verify):
    app.command()(with_groups(command))
for plain in (files.compare, files.apply, files.train):
    app.command()(plain)
app.command("print")(files.print_patch)


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # keep a refusal to one line
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file's name may not be UTF-8
    try:
        with sigterm_as_ctrl_c():
            app()
    except ModelStopped as error:
        print(f"stopped: {error}", file=sys.stderr)
        sys.exit(EXIT_STATUS["stopped"])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
