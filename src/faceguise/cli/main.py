"""The `faceguise` command: its list of commands, and how their failures end."""

import io
import signal
import sys

import typer

from faceguise.cli import models, photos, recognition, workspace
from faceguise.errors import DISK_FULL, FaceguiseError

app = typer.Typer(
    help="Generate the face photos you lack, filter them, and measure whether they help a recogniser.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts several times sooner
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

app.command()(workspace.init)
app.command("import")(workspace.import_)
app.command()(workspace.params)
app.command()(workspace.review)
app.command()(workspace.export)
app.command()(photos.generate)
app.command()(recognition.enroll)
app.command()(recognition.identify)
app.command()(recognition.evaluate)
app.command()(recognition.audit)
app.command()(recognition.pairs)
app.command()(recognition.adapt)
app.command()(models.methods)
app.command()(models.study)
app.command()(models.sweep)
app.command()(models.retrain)
app.command()(models.rollback)
app.command()(models.ui)
app.command()(workspace.forget)
app.command(hidden=True)(workspace.stage)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away, as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal can't show stops no batch
    try:
        app(prog_name="faceguise")
    except FaceguiseError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        advice = " Free some space and repeat the command." if error.errno in DISK_FULL else ""
        sys.exit(f"Error: {error}.{advice}")
    except MemoryError:
        sys.exit("Error: There is not enough memory. OMP_NUM_THREADS=1 makes it work on one thing at a time.")
