"""Real Hadoop, from the jars that the pyspark package ships. Needs a JDK, 17 or later."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

JARS = ("hadoop-client", "slf4j-api", "jcl-over-slf4j")


def jars() -> list[Path]:
    spec = find_spec("pyspark")
    if spec is None or spec.origin is None:
        return []
    folder = Path(spec.origin).parent / "jars"
    return sorted(jar for jar in folder.glob("*.jar") if jar.name.startswith(JARS))


def build(folder: Path) -> str:
    """Compile the job into `folder`, and return the class path that runs it."""
    path = os.pathsep.join(map(str, [folder, *jars()]))
    source = Path(__file__).with_name("HadoopVisits.java")
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", folder, source], check=True)
    return path
