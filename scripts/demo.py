"""The show of ./quickstart: a small shop on PostgreSQL and on MariaDB, each mirrored into SQLite."""

import signal
import sys
import textwrap
import time
from pathlib import Path

from harness import PASSWORD, Agent, Database, Lab, Server
from harness.database import SqliteDatabase
from harness.equality import difference

SHOP = [
    "CREATE TABLE products (id int PRIMARY KEY, name varchar(40), price decimal(8,2))",
    "INSERT INTO products VALUES (1, 'green tea', 4.50), (2, 'teapot', 23.00), (3, 'cup', 6.25)",
]
CHANGES = [
    ("products", ["UPDATE products SET price = price * 2 WHERE id = 1", "DELETE FROM products WHERE id = 3"]),
    ("products", ["ALTER TABLE products ADD stock int DEFAULT 10", "INSERT INTO products VALUES (4, 'tin', 3.10, 99)"]),
    ("orders", ["CREATE TABLE orders (id int PRIMARY KEY, product int)", "INSERT INTO orders VALUES (100, 2)"]),
]


def say(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def show(text: str) -> None:
    print(textwrap.indent(text.rstrip(), "    "), flush=True)


def show_mirror(agent: Agent, shop: Database, file: Path, table: str) -> None:
    def is_equal() -> bool:
        with SqliteDatabase(file) as mirror:
            return not difference(shop, mirror, same_engine=False)

    agent.wait_for(is_equal)
    with SqliteDatabase(file) as mirror:
        rows = [tuple(mirror.tables()[table]), *mirror.sql(f"SELECT * FROM {table} ORDER BY 1")]
    show(f"sqlite> SELECT * FROM {table};")
    show("\n".join("".join(f"{value!s:12}" for value in row) for row in rows))
    time.sleep(1.5 if sys.stdout.isatty() else 0)


def tour(server: Server, title: str, folder: Path) -> None:
    agent, file = Agent(folder, name="shop.conf"), folder / "mirror.db"
    agent.env["SOURCE_PASSWORD"] = PASSWORD
    server.sql("CREATE DATABASE shop")
    with server.database("shop") as shop:
        shop.sql(*SHOP)
        urls = server.url("shop").removeprefix("jdbc:"), f"sqlite:{file.name}"
        say(f"{title} has a shop. This writes a job that mirrors it:  st-agent init {' '.join(urls)} > shop.conf")
        agent.file.write_text(agent.call("init", *urls).stdout)
        show("\n".join(line for line in agent.file.read_text().splitlines() if line.strip()[:1] not in ("", "#")))
        say("The agent copies the rows that are there:  st-agent run shop.conf")
        agent.start()
        show_mirror(agent, shop, file, "products")
        for table, statements in CHANGES:
            say(f"On {title}:  " + ";  ".join(statements))
            shop.sql(*statements)
            show_mirror(agent, shop, file, table)
        agent.stop()
        say("The agent is stopped, and knows where to go on:  st-agent status shop.conf")
        show(agent.command("status").stdout)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab = Lab()
    try:
        for engine, title in ("postgres", "PostgreSQL"), ("mariadb", "MariaDB"):
            say(f"Starting a throwaway {title} on a free loopback port")
            tour(lab.server(engine, "source"), title, lab.folder / f"job-{engine}")
    finally:
        lab.close()
    say("All is cleaned up. For your own servers, start with:  agent/st-agent init SOURCE_URL TARGET_URL")


if __name__ == "__main__":
    main()
