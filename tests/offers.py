"""Following a message as its reader would."""

import re
import shlex
import tomllib

import pandas as pd


def offered(message, start, blanks=None):
    """The offer that begins with `start`: as keys of a study file, and as options. `blanks` fill in its NAMEs."""
    found = re.search(rf"({re.escape(start)}.*?) \((--.*?)\)(?:[.,;]| or )", message)
    assert found, message
    keys, options = found.groups()
    for blank, value in (blanks or {}).items():
        keys, options = keys.replace(blank, value), options.replace(blank, value)
    return tomllib.loads(keys.replace(" and ", "\n")), shlex.split(options)


def write_workbook(path, sheets, header=True):
    with pd.ExcelWriter(path) as book:
        for name, table in sheets.items():
            pd.DataFrame(table).to_excel(book, sheet_name=name, index=False, header=header)
    return path
