"""What several kinds of file have in common."""

import os
import subprocess
from unittest import mock

import typer

from goodform.cli.main import app
from goodform.settings import Settings, load_settings
from tests.support.monitoring import program


def output_of(name, *arguments, **variables):
    done = subprocess.run(
        [program(name), *map(str, arguments)],
        env={"PATH": os.environ["PATH"]} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parsed_by_cli(arguments):
    """The real parser, which raises for an unknown flag. Nothing is run."""
    name, *rest = arguments
    return typer.main.get_command(app).commands[name].make_context(name, rest).params


def settings_from(variables, arguments=None):
    """goodform itself passes over an unknown variable, which would hide a typing slip."""
    ours = {name: value for name, value in variables.items() if name.startswith("GOODFORM_")}
    names = {name.removeprefix("GOODFORM_").partition("__")[0].lower() for name in ours}
    assert names <= Settings.model_fields.keys()
    with mock.patch.dict(os.environ, {name: value or "" for name, value in ours.items()}):
        return load_settings(arguments)
