"""The `gee-drought` command. Heavy imports stay inside the commands, so that --help answers at once."""

from typing import Any

import click

from gee_drought.errors import DroughtError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DroughtError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
def main() -> None:
    """Drought maps from Google Earth Engine, calibrated on your own weather stations."""
