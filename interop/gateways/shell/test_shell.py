"""The scripts in this folder give the same output in `rowhouse shell` as in HBase's."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SCRIPTS = "".join(path.read_text() for path in sorted(Path(__file__).parent.glob("*.hbase")))
# HBase's own attributes, which it adds to every table and family.
INTERNAL = [
    (r", METADATA => \{'INDEX_BLOCK_ENCODING' => 'NONE'\}", ""),
    (r"'hbase.store.file-tracker.impl' => 'DEFAULT'(, )?", ""),
    (r"(, )?METADATA => \{\}", ""),
    (r", \{TABLE_ATTRIBUTES => \{\}\}", ""),
]


def lines(output):
    """All but the echo of the commands, the times, and the words of errors."""
    for pattern, replacement in INTERNAL:
        output = re.sub(pattern, replacement, output)
    output = re.sub(r"Took [\d.]+ seconds|hbase:\d+:\d+[>*] .*|For usage try .*|\tat .*", "", output)
    output = re.sub(r"\b20\d\d-[\d-]+[T ][\d:.]+", "NOW", output)
    output = re.sub(r"ERROR: .*|Traceback .*\n.*", "ERROR", output)
    # HBase prints these before it finds that it has to fail.
    output = re.sub(r"(ROW  COLUMN\+CELL|COLUMN  CELL|TABLE)\s+ERROR", "ERROR", output)
    return [line for line in output.splitlines() if line]


@pytest.mark.parametrize("place", ["folder", "cluster"])
def test_the_output_is_that_of_hbase(place, tmp_path):
    output = Path(os.environ["HBASE_SHELL_OUTPUT"]).read_text()
    expected = lines(output[output.index("hbase:001:0>") :])
    db = tmp_path if place == "folder" else os.environ["ROWHOUSE_CLUSTER"]
    command = [os.environ["ROWHOUSE"], "shell", "--db", db]
    shell = subprocess.run(command, input=SCRIPTS, capture_output=True, text=True, check=False)
    assert lines(shell.stdout) == expected
    assert shell.returncode == 1 and f"{expected.count('ERROR')} commands failed" in shell.stderr
