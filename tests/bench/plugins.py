"""Each source, transform and sink by itself: made-up rows go in, or rows go out to a sink that drops them."""

import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import PASSWORD, Agent, Lab, Server
from harness.agent import PROGRAM
from harness.clickhouse import Clickhouse

DISCARD = "Console { log.print.data = false }"
TRANSFORMS = {
    "Filter": "include_fields = [id, name]",
    "FieldMapper": "field_mapper { id = number, name = title }",
    "Copy": "fields { alias = name }",
    "Replace": 'replace_field = name, pattern = "[aeiou]", replacement = "_", is_regex = true',
    "Split": "split_field = name, separator = e, output_fields = [head, tail]",
    "FilterRowKind": "exclude_kinds = [DELETE]",
    "RowKindExtractor": "",
    "JsonPath": 'columns = [{ src_field = doc, path = "$.a[1]", dest_field = second, dest_type = int }]',
    "Metadata": "metadata_fields { Table = origin }",
    "TableRename": "prefix = new_",
    "FieldRename": "convert_case = UPPER",
    "TableFilter": "table_pattern = people",
    "TableMerge": "table = everyone",
    "Sql": 'query = "SELECT id, upper(name) AS name, salary * 2 AS pay FROM people WHERE id % 10 <> 0"',
}
RULE = "projection: id, name, salary * 1.1 AS adjusted_salary\n    filter: salary > 5000\n    primary-keys: id"


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float


class Plugins:
    def __init__(self, lab: Lab, engines: list[str], rows: int) -> None:
        self.lab, self.rows, self.database = lab, rows, f"plugins{rows}"
        self.folder = Path(tempfile.mkdtemp(dir=lab.folder))
        self.servers = [lab.server(engine, "source") for engine in engines] + [lab.server("sqlite")]

    def time(self, text: str, name: str = "job.conf") -> Timing:
        agent = Agent(self.folder / "run", text, name)
        used, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        subprocess.run(
            [PROGRAM, "run", agent.file, "--once"],
            cwd=agent.folder,
            env=agent.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        timing = Timing(time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2]))
        if "CDC" in text or name.endswith(".yaml"):
            agent.command("remove", "--yes")
        shutil.rmtree(agent.folder)
        return timing

    def fake(self, sink: str = DISCARD, transform: str = "") -> Timing:
        doc = ', doc = string }, }, string.template = ["{\\"a\\": [1, 2]}"]' if "JsonPath" in transform else " } }"
        schema = f'schema {{ table = "{self.database}.people", fields {{ id = int, name = string, salary = int{doc}'
        source = f"FakeSource {{ row.num = {self.rows}, string.length = 12, int.max = 100000, {schema} }}"
        return self.time(f"env {{}}\nsource {{ {source} }}\ntransform {{ {transform} }}\nsink {{ {sink} }}")

    def login(self, server: Server) -> str:
        return f'url = "{server.url(self.database)}", username = cdc, password = "{PASSWORD}"'

    def read(self, server: Server, mode: str, plugin: str, options: str) -> Timing:
        source = f"{plugin} {{ {self.login(server)}, {options} }}"
        return self.time(f"env {{ job.mode = {mode} }}\nsource {{ {source} }}\nsink {{ {DISCARD} }}")

    def transforms(self) -> Iterator[tuple[str, Timing]]:
        yield "FakeSource", self.fake()
        for name, options in TRANSFORMS.items():
            yield f"transform {name}", self.fake(transform=f"{name} {{ {options} }}")
        yield "FakeSource → Sql → Csv", self.fake('Csv { path = "out.csv" }', f"Sql {{ {TRANSFORMS['Sql']} }}")

    def sinks(self) -> Iterator[tuple[str, Timing]]:
        rules = (
            "field_rules = [{ field_name = id, field_type = int, field_value = [{ rule_type = MIN, rule_value = 0 }] }]"
        )
        yield "sink Console", self.fake("Console {}")
        yield "sink Assert", self.fake(f"Assert {{ rules {{ {rules} }} }}")
        for form in "text", "csv", "json":
            yield f"sink LocalFile, {form}", self.fake(f"LocalFile {{ path = out, file_format_type = {form} }}")
        yield "sink Csv", self.fake('Csv { path = "out.csv" }')
        clickhouse = self.lab.server(Clickhouse)
        yield (
            "sink Clickhouse",
            self.fake(
                f'Clickhouse {{ host = "127.0.0.1:{clickhouse.port}", database = {self.database}, table = people }}'
            ),
        )
        self.lab.discard(clickhouse)

    def databases(self) -> Iterator[tuple[str, Timing]]:
        """What the Jdbc sink writes is what the sources then read."""
        for server in self.servers:
            postgres = server.engine == "postgres"
            if server.engine == "mysql":
                server.sql(f"GRANT ALL ON {self.database}.* TO cdc")
            if server.engine != "sqlite":
                server.sql(f"CREATE DATABASE {self.database}")
            yield f"sink Jdbc, {server.engine}", self.fake(f"Jdbc {{ {self.login(server)}, table = people }}")
            yield f"source Jdbc, {server.engine}", self.read(server, "BATCH", "Jdbc", 'query = "SELECT * FROM people"')
            if postgres:
                with server.database(self.database) as database:
                    database.sql("ALTER TABLE people REPLICA IDENTITY FULL")
            if server.engine != "sqlite":
                plugin = "Postgres-CDC" if postgres else "MySQL-CDC"
                yield (
                    f"source {plugin}, first copy",
                    self.read(server, "STREAMING", plugin, 'table-pattern = ".*people"'),
                )
            server.drop_database(self.database)

    def all(self) -> Iterator[tuple[str, Timing]]:
        yield from self.transforms()
        yield from self.sinks()
        yield from self.databases()

    def flink_rules(self, salary: str, extra_columns: int) -> Iterator[tuple[str, Timing]]:
        """On a first copy from PostgreSQL, into a sink that drops the rows."""
        server = self.lab.server("postgres", "source")
        more = "".join(f", i + {n} AS c{n}" for n in range(extra_columns))
        server.sql(f"CREATE DATABASE {self.database}")
        with server.database(self.database) as database:
            database.sql(
                "CREATE TABLE staff AS SELECT i AS id, 'name ' || i AS name, "
                f"(i % 900000 / 100.0)::{salary} AS salary{more} "
                f"FROM generate_series(1, {self.rows}) i",
                "ALTER TABLE staff ADD PRIMARY KEY (id), REPLICA IDENTITY FULL",
            )
        source = f"hostname: 127.0.0.1, port: {server.port}, username: cdc, password: {PASSWORD}, slot.name: rules"
        pipeline = f"source: {{type: postgres, {source}, tables: {self.database}.public.staff}}\n"
        pipeline += "sink: {type: values, print.enabled: false}\n"
        for name, rule in ("no rule", ""), ("the rule", RULE), ("the rule, with *", RULE.replace("id, name,", "\\*,")):
            yield (
                name,
                self.time(
                    pipeline + f"transform:\n  - source-table: public.staff\n    {rule}\n" * bool(rule), "job.yaml"
                ),
            )
        server.drop_database(self.database)
