"""Measures st-agent beside its peers, and prints the tables of docs/benchmarks.md."""

import argparse
import os
import shutil
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import costs
from chart import bar_chart
from contenders import (
    BarePipes,
    Contender,
    DumpAndReplica,
    LoadingAgent,
    Mydumper,
    StAgent,
    Subscription,
    Track,
    TransformingAgent,
)
from harness import Lab
from harness.kafka import Kafka
from into_kafka import DebeziumIntoKafka, KafkaRace, StAgentIntoKafka
from java_peers import Debezium, SeaTunnel
from other_sinks import IntoClickhouse, IntoFiles, IntoSqlite, SinkRace
from plugins import Plugins
from race import Result, Results, new_race, new_track
from shapes import OLTP, PLAIN, WIDE, Shape

TITLES = {"postgres": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}
NATIVE: dict[str, Callable[[Track], Contender]] = {"postgres": Subscription, "mysql": DumpAndReplica}
PEERS: dict[tuple[str, str], list[Callable[[Track], Contender]]] = {
    ("postgres", "postgres"): [Subscription, BarePipes],
    ("mysql", "mysql"): [DumpAndReplica, *([Mydumper] if shutil.which("mydumper") else []), BarePipes, LoadingAgent],
    ("mysql", "postgres"): [SeaTunnel, Debezium],
    ("postgres", "mysql"): [Debezium],
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def beside_native(pairs: list[tuple[Result, Result]]) -> list[object]:
    cells = [cell for ours, native in pairs for cell in (ours, native, f"{native.median / ours.median:.1f}x")]
    return [*cells, f"{max(ours.peak_mb for ours, _ in pairs):.0f}"]


class Bench:
    def __init__(self, lab: Lab, options: argparse.Namespace) -> None:
        self.lab, self.options = lab, options
        self.engines = [e for e in options.source or NATIVE if e != "mysql" or os.environ.get("MYSQL_PREFIX")]

    def race(
        self, source: str, target: str, shape: Shape, peers: list[Callable[[Track], Contender]]
    ) -> tuple[Results, Results]:
        with new_track(self.lab, source, target, shape) as track, new_race(track, [StAgent, *peers]) as race:
            return race.copies(self.options.repeats), race.catch_ups(self.options.repeats)

    def peers(self) -> None:
        shape, bars = OLTP.scaled(self.options.scale), {}
        works = f"copy {shape.rows * shape.tables:,} rows", f"catch up {shape.changes:,} changes"
        heading("Against the peers", "pair", "work", "contender", "seconds", "st-agent is", "peak MB", "CPU seconds")
        for (source, target), peers in PEERS.items():
            if source not in self.engines or target not in (self.options.target or NATIVE):
                continue
            pair = f"{TITLES[source]} → {TITLES[target]}"
            for work, results in zip(works, self.race(source, target, shape, peers), strict=True):
                bars[f"{pair}, {work}"] = {name: result.median for name, result in results.items()}
                for name, result in results.items():
                    ratio = "" if name == StAgent.name else f"{result.median / results[StAgent.name].median:.2f}x"
                    cpu = statistics.median(result.cpu_seconds)
                    row(
                        pair,
                        work,
                        name,
                        result,
                        ratio,
                        f"{result.peak_mb:.0f}" if result.peak_mb else "",
                        f"{cpu:.2f}" if cpu else "",
                    )
        if self.options.chart:
            self.options.chart.write_text(bar_chart(bars, StAgent.name))

    def kafka(self) -> None:
        shape = OLTP.scaled(self.options.scale)
        heading("Into Kafka", "source", "contender", "copy, s", "catch-up, s", "changes a second", "peak MB")
        for engine in self.engines:
            with (
                new_track(self.lab, engine, Kafka, shape) as track,
                new_race(track, [StAgentIntoKafka, DebeziumIntoKafka], KafkaRace) as race,
            ):
                copies, catch_ups = race.copies(self.options.repeats), race.catch_ups(self.options.repeats)
            for name, result in catch_ups.items():
                peak = max(result.peak_mb, copies[name].peak_mb)
                row(TITLES[engine], name, copies[name], result, f"{shape.changes / result.median:,.0f}", f"{peak:.0f}")

    def shapes(self) -> None:
        heading(
            "Other shapes",
            "engine",
            "shape",
            "copy, s",
            "native, s",
            "ratio",
            "catch-up, s",
            "native, s",
            "ratio",
            "peak MB",
        )
        for engine in self.engines:
            for shape in (shape for shape in WIDE if self.options.shape in shape.name):
                both = self.race(engine, engine, shape.scaled(self.options.scale), [NATIVE[engine]])
                pairs = [(ours, native) for ours, native in map(dict.values, both)]
                row(TITLES[engine], shape.name, *beside_native(pairs))

    def sinks(self) -> None:
        shape = OLTP.scaled(self.options.scale)
        heading("Other sinks", "sink", "copy, s", "native, s", "ratio", "catch-up, s", "native, s", "ratio", "peak MB")
        with (
            new_track(self.lab, "postgres", "postgres", shape) as track,
            new_race(track, [IntoSqlite, IntoClickhouse, IntoFiles, Subscription], SinkRace) as race,
        ):
            both = race.copies(self.options.repeats), race.catch_ups(self.options.repeats)
        for kind in IntoSqlite, IntoClickhouse, IntoFiles:
            row(kind.name, *beside_native([(results[kind.name], results[Subscription.name]) for results in both]))

    def latency(self) -> None:
        heading("Latency and rest", "engine", "contender", "median ms", "p99 ms", "idle MB", "idle % of a core")
        for engine in self.engines:
            with (
                new_track(self.lab, engine, engine, PLAIN.scaled(0.01)) as track,
                new_race(track, [StAgent, NATIVE[engine]]) as race,
            ):
                race.copies(1)
                ours, native = race.contenders
                assert isinstance(ours, StAgent)
                ours.agent.start()
                idle = [f"{figure:.2f}" for figure in costs.idle_cost(ours, 10)]
                row(
                    TITLES[engine],
                    ours.name,
                    *(f"{ms:.1f}" for ms in costs.percentiles(costs.latencies_ms(track, ours, 10))),
                    *idle,
                )
                ours.agent.stop()
                native.resume()
                native.catch_up()
                row(
                    TITLES[engine],
                    native.name,
                    *(f"{ms:.1f}" for ms in costs.percentiles(costs.latencies_ms(track, native, 10))),
                    "",
                    "",
                )

    def tables(self) -> None:
        heading("Many tables", "engine", "tables", "first copy, s", "peak MB", "restart, s", "peak MB")
        for engine in self.engines:
            for count in 1_000, 10_000:
                shape = replace(PLAIN, tables=int(count * self.options.scale), rows=1)
                with new_track(self.lab, engine, engine, shape) as track, new_race(track, [StAgent]) as race:
                    copy, restarts = race.copies(1)[StAgent.name], {}
                    race.time(race.contenders[0], race.contenders[0].catch_up, restarts)
                    restart = restarts[StAgent.name]
                    row(
                        TITLES[engine],
                        f"{shape.tables:,}",
                        copy,
                        f"{copy.peak_mb:.0f}",
                        restart,
                        f"{restart.peak_mb:.0f}",
                    )

    def plugins(self) -> None:
        rows = int(10_000_000 * self.options.scale)
        heading("Each plugin", "plugin", "1,000 rows, ms", f"{rows:,} rows, s", "of which the agent's CPU, s")
        few = dict(Plugins(self.lab, self.engines, 1_000).all())
        for name, many in Plugins(self.lab, self.engines, rows).all():
            row(name, f"{1000 * few[name].seconds:.0f}", f"{many.seconds:.2f}", f"{many.cpu_seconds:.2f}")
        five = [Plugins(self.lab, [], 5).fake("Console {}").seconds for _ in range(9)]
        print(f"\nA job of five rows takes {1000 * statistics.median(five):.0f} ms.")

    def rules(self) -> None:
        heading("Flink rules", "salary", "columns", "rule", "million rows per CPU second, reading included")
        for salary, extra in ("int", 0), ("numeric(10,2)", 0), ("float8", 0), ("numeric(10,2)", 47):
            rows = int((400_000 if extra else 2_000_000) * self.options.scale)
            for name, timing in Plugins(self.lab, [], rows).flink_rules(salary, extra):
                row(salary, 3 + extra, name, f"{rows / timing.cpu_seconds / 1e6:.1f}")
        heading("A plain transform in a mirror", "work", "without, s", "with, s")
        # A computed column gets no index on the target, which would flatter the transform.
        shape = replace(OLTP, indexes=()).scaled(self.options.scale)
        both = self.race("postgres", "postgres", shape, [TransformingAgent])
        for work, results in zip(("first copy", "catch-up"), both, strict=True):
            row(work, *results.values())


def main() -> None:
    parts = ["peers", "kafka", "shapes", "sinks", "latency", "tables", "plugins", "rules"]
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--source", action="append", choices=list(NATIVE))
    parser.add_argument("--target", action="append", choices=list(NATIVE))
    parser.add_argument("--shape", default="", help="only the shapes with this in their names")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draws the peers' results")
    options = parser.parse_args()
    if not set(options.parts) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    lab = Lab(durable=True)
    try:
        for part in options.parts or parts:
            getattr(Bench(lab, options), part)()
    finally:
        lab.close()


if __name__ == "__main__":
    main()
