"""The command line. Its modules import nothing heavy until a command runs."""

import os
from typing import Any

import click

from imgmetrics import __version__
from imgmetrics._cli.audit import audit
from imgmetrics._cli.check import check
from imgmetrics._cli.compare import compare
from imgmetrics._cli.dose import dose
from imgmetrics._cli.evaluate import evaluate
from imgmetrics._cli.history import history
from imgmetrics._cli.identify import identify
from imgmetrics._cli.output import as_typed
from imgmetrics._core.advice import spell, spelled_as
from imgmetrics._core.errors import CrossCheckError, InputError, reason_of


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        import logging

        # Readers log the damage that our own message then names.
        for library in ("tifffile", "nibabel.global"):
            logging.getLogger(library).disabled = True
        ctx.with_resource(spelled_as(as_typed))
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(spell(error.message, as_typed)) from error
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            raise click.exceptions.Exit(130) from None
        except BrokenPipeError:  # a pager or `head` has closed the pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            raise click.exceptions.Exit(141) from None
        except OSError as error:
            raise _BadInput(reason_of(error)) from error
        except MemoryError as error:
            raise _BadInput("There is not enough memory for images of this size.") from error
        except CrossCheckError as error:
            raise click.ClickException(str(error)) from error
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:  # Python would exit with 1, as a failed check does
            import traceback

            traceback.print_exc()
            raise _BadInput(
                "imgmetrics stopped on a fault. Unless it is in a metric of your own, please report the "
                "lines above."
            ) from error


@click.group(
    cls=_Commands,
    commands=[compare, identify, audit, evaluate, history, dose, check],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Compare a reference image with a predicted one.

    Exit status: 0 if all is well, 1 if a check fails, 2 for bad input or any other error.
    """
