from click.testing import CliRunner

from gee_drought.cli import main


def command(*arguments, code=0):
    """Run gee-drought, require this exit code and no traceback, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output
