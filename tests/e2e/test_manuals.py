"""The manuals are held to the tables in the code."""

import fnmatch
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "man/st-agent.conf.5").read_text()
CODE = {
    str(path.relative_to(ROOT)): path.read_text()
    for folder in ("agent", "cdc", "lib", "sinks", "transform")
    for path in sorted((ROOT / folder).rglob("*.[ch]"))
}

# The sections of the manual that describe the options of each file or folder.
SECTIONS = {
    "agent/job/flink.c": ["FLINK CDC PIPELINES"],
    "agent/job/seatunnel.c": ["SEATUNNEL JOBS"],
    "cdc/choice.": ["MySQL-CDC"],
    "cdc/fake/": ["FakeSource", "SEATUNNEL JOBS"],
    "cdc/jdbc/": ["Jdbc source"],
    "cdc/kafka/": ["Kafka source"],
    "cdc/mysql/": ["MySQL-CDC", "Source type mysql"],
    "cdc/postgres/": ["Postgres-CDC", "Source type postgres"],
    "cdc/values/": ["Source type values"],
    "sinks/assert/": ["Assert"],
    "sinks/clickhouse/": ["Clickhouse"],
    "sinks/console.c": ["Console"],
    "sinks/file/csv.c": ["Csv"],
    "sinks/file/local_file.c": ["LocalFile"],
    "sinks/jdbc/": ["Jdbc sink"],
    "sinks/kafka/": ["Kafka sink"],
    "sinks/redis/": ["Redis sink"],
    "sinks/values/": ["Sink type values"],
    "transform/flink_route.c": ["Routes"],
    "transform/flink_transform.c": ["Transform rules"],
    "transform/scope.c": ["TRANSFORMS", "Wiring"],
    "transform/simple/": ["TRANSFORMS"],
    "transform/sql.c": ["Sql"],
}


def section(title):
    found = re.search(rf"^\.Sh {title}\n.*?(?=^\.Sh )|^\.Ss {title}\n.*?(?=^\.S[hs] )", MANUAL, re.M | re.S)
    assert found, f"st-agent.conf.5 has no section {title}"
    return found[0]


def words(text):
    return {word.rstrip(".") for word in re.findall(r"[\w.*-]+", text)}


def options_in(code):
    """The names and aliases in each table, and in each macro NAME_OPTIONS that holds rows for tables."""
    tables = re.findall(r"struct option_spec \w+\[\] = \{\n(.*?)\n\t*\};", code, re.S)
    tables += re.findall(r"^#define \w+_OPTIONS(?:.*\\\n)+.*", code, re.M)
    rows = re.findall(
        r'^\t+\{ (?:\w+\(|\.name = )?"([^"]+)"(?:, "([^"]+)", \.)?|\.alias = "([^"]+)"', "\n".join(tables), re.M
    )
    return {name for row in rows for name in row if name}


OPTIONS = {file: names for file, code in CODE.items() if (names := options_in(code))}


def test_every_place_is_found_to_have_options():
    assert [place for place in SECTIONS if not any(file.startswith(place) for file in OPTIONS)] == []


@pytest.mark.parametrize("file", OPTIONS)
def test_manual_has_every_option(file):
    titles = [title for place, titles in SECTIONS.items() if file.startswith(place) for title in titles]
    assert titles, f"add {file} to SECTIONS"
    described = words("".join(map(section, titles)))
    assert sorted(name for name in OPTIONS[file] if not fnmatch.filter(described, name)) == []


def test_manual_has_no_option_that_the_code_lacks():
    spelt = re.findall(r'(?:"|BLOCK\()([\w.* -]+)(?=[")])', "".join(CODE.values()))
    known = {name.lower().rstrip(".*") for name in " ".join(spelt).split()}
    described = {name.lower().rstrip(".*") for name in re.findall(r"(?:^\.| )Ic (\S+)", MANUAL, re.M)}
    assert sorted(described - known) == []


def test_manual_has_every_function_and_no_other():
    rows = [code for file, code in CODE.items() if file.startswith("transform/expr/")]
    names = re.findall(r'^\t\{ "([A-Z][A-Z\d_ ]*)", (?:ZETA|FLINK|BOTH),', "".join(rows), re.M)
    functions = set(" ".join(names).split())
    assert sorted(functions - words(section("EXPRESSIONS"))) == []
    assert sorted(set(re.findall(r"\b[A-Z][A-Z\d_]+\b", section("Functions"))) - words("".join(rows))) == []


def test_manual_has_every_metric():
    metrics = set(re.findall(r'"(\w+)", "(?:gauge|counter)"', CODE["agent/service/metrics.c"]))
    assert metrics and sorted(metrics - words((ROOT / "man/st-agent.1").read_text())) == []


def test_guarantees_name_tests_that_exist():
    table = (ROOT / "ARCHITECTURE.md").read_text().partition("| Guarantee | Tests |")[2]
    tests = words("".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py")))
    assert table and [name for name in re.findall(r"`(\w+)`", table) if f"test_{name}" not in tests] == []
