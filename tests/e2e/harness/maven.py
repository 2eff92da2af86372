"""Java programs from Maven Central, kept outside the tree."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.servers import find_program

TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "st-agent"


def fetch_jars(name: str, artifacts: list[str], without: tuple[str, ...] = ()) -> Path:
    """A folder with each GROUP:ARTIFACT:VERSION and all that they depend on, but for each GROUP:ARTIFACT `without`."""
    folder, wanted = TOOLS / name, "\n".join(artifacts)
    if (folder / "artifacts").is_file() and (folder / "artifacts").read_text() == wanted:
        return folder
    exclusion = "<exclusion><groupId>{}</groupId><artifactId>{}</artifactId></exclusion>"
    left_out = f"<exclusions>{''.join(exclusion.format(*artifact.split(':')) for artifact in without)}</exclusions>"
    entry = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>{}</dependency>"
    needs = "".join(entry.format(*artifact.split(":"), left_out) for artifact in artifacts)
    TOOLS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        Path(scratch, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>peers</groupId><artifactId>peers</artifactId>"
            f"<version>1</version><dependencies>{needs}</dependencies></project>"
        )
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run([find_program("mvn"), "--quiet", "--batch-mode", *goal], cwd=scratch, check=True)
        Path(scratch, "jars", "artifacts").write_text(wanted)
        shutil.rmtree(folder, ignore_errors=True)
        Path(scratch, "jars").rename(folder)
    return folder
