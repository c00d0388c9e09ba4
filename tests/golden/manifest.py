"""The folder of Hadoop's results that HADOOP_GOLDEN names. Without it, an importer is skipped."""

import json
import os
from pathlib import Path

import pytest

if not os.environ.get("HADOOP_GOLDEN"):
    pytest.skip("HADOOP_GOLDEN does not name a folder of Hadoop's results", allow_module_level=True)

GOLDEN = Path(os.environ["HADOOP_GOLDEN"]).resolve()
CASES = {case["id"]: case for case in json.loads((GOLDEN / "manifest.json").read_text())["cases"]}
