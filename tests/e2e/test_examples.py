"""What the manuals, the README and etc/ tell an operator to type is run here, with only names and ports changed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PASSWORD, SOURCES
from harness.agent import PROGRAM
from harness.database import SqliteDatabase
from harness.equality import difference
from harness.servers import find_program

ROOT = Path(__file__).parents[2]
ORDERS = [
    "CREATE TABLE orders (id int PRIMARY KEY, state varchar(20))",
    "INSERT INTO orders VALUES (1, 'open'), (2, 'cancelled')",
]


def displays(page):
    text = (ROOT / page).read_text()
    blocks = re.findall(r"^(?:\.Bd -literal.*?|```\w*)\n(.*?)^(?:\.Ed|```)$", text, re.M | re.S)
    return [block.replace("\\e", "\\").replace("\\&", "") for block in blocks]


def display(page, holding):
    (found,) = [block for block in displays(page) if holding in block]
    return found


def all_jobs():
    jobs = {file.name: file.read_text() for file in sorted((ROOT / "etc/examples").iterdir())}
    for page in "README.md", "man/st-agent.1", "man/st-agent.conf.5":
        whole = [b for b in displays(page) if re.search(r"^source\b", b, re.M) and re.search(r"^sink\b", b, re.M)]
        for number, job in enumerate(whole):
            jobs[f"{Path(page).name}-{number}.{'yaml' if 'source:' in job else 'conf'}"] = job
    return jobs


JOBS = all_jobs()


def jobs_with(text):
    return [name for name, job in JOBS.items() if text in job]


FAKE, TO_SQLITE, TO_POSTGRES = jobs_with("FakeSource"), jobs_with("jdbc:sqlite:"), jobs_with("5432/postgres")


@pytest.fixture
def shop(lab):
    """shop(engine, *statements) makes the database `shop` on a source."""
    servers = []

    def make(engine, *statements):
        servers.append(server := lab.server(engine, "source"))
        server.sql("CREATE DATABASE shop")
        with server.database("shop") as database:
            database.sql(*statements)
        return server

    yield make
    for server in servers:
        server.drop_database("shop")


@pytest.fixture
def example(agent, lab):
    """example(name, {port: server}) gives an Agent for that job, with our ports in place of the usual ones."""

    def make(name, servers):
        text, state = JOBS[name], lab.server("redis", "examples")
        state.client.flushall()
        if "port:" not in text:
            text = text.replace("  hostname:", "  port: 3306\n  hostname:")
        ports = {str(port): str(server.port) for port, server in (servers | {6379: state}).items()}
        job = agent(re.sub(r"\b(3306|5432|6379|9092)\b", lambda port: ports[port[0]], text), name)
        job.env |= {"SHOP_PASSWORD": PASSWORD, "MIRROR_PASSWORD": PASSWORD}
        return job

    return make


def test_every_job_has_a_test():
    assert sorted(JOBS) == sorted(FAKE + TO_SQLITE + TO_POSTGRES)


@pytest.mark.parametrize("name", FAKE)
def test_job_without_a_server_prints_five_rows(example, name):
    assert example(name, {}).command("run").stdout.count("INSERT") == 5


@pytest.mark.parametrize("name", TO_SQLITE)
def test_job_mirrors_into_sqlite(shop, example, name):
    source = shop("postgres", *ORDERS)
    job = example(name, {5432: source})
    assert "warning" not in job.once().stderr
    with source.database("shop") as original, SqliteDatabase(job.folder / "shop.db") as copy:
        assert difference(original, copy, same_engine=False) == ""


@pytest.mark.parametrize("name", TO_POSTGRES)
def test_job_mirrors_into_postgres(lab, shop, example, name):
    source = shop(
        "mariadb",
        *ORDERS,
        *(f"CREATE TABLE orders_{n} (PRIMARY KEY (id)) SELECT * FROM orders" for n in (0, 1)),
        "CREATE TABLE staff_7 (id int PRIMARY KEY, salary decimal(8,2))",
        "INSERT INTO staff_7 VALUES (1, 6000), (2, 4000)",
    )
    promises = {
        "_test": ("shop_test", "SELECT * FROM orders_test", [(1, "open"), (2, "cancelled")]),
        "warehouse": ("postgres", "SELECT shard, id FROM warehouse.orders", [("orders_0", 1), ("orders_1", 1)]),
        "ods.staff": ("postgres", "SELECT * FROM ods.staff", [(1, 6600, "staff_7")]),
    }
    ((database, query, rows),) = [promise for word, promise in promises.items() if word in JOBS[name]]
    target = lab.server("postgres", "examples")
    try:
        job = example(name, {3306: source, 5432: target})
        assert "warning" not in job.once().stderr
        with target.database(database) as copy:
            assert sorted(copy.sql(query)) == rows
    finally:
        lab.discard(target)


def test_values_file_is_read(agent):
    job = agent("source: {type: values, path: staff.json}\nsink: {type: values}\n", "job.yaml")
    (job.folder / "staff.json").write_text(display("man/st-agent.conf.5", '"events"'))
    assert re.findall(r"op=(\w+)", job.command("run").stdout) == ["INSERT", "UPDATE"]


def statements(holding):
    """The manual's statements, for users of their own: the lab's `cdc` and `mirror` may do anything."""
    text = re.sub("--.*", "", display("man/st-agent.1", holding)).replace("secret", PASSWORD)
    text = re.sub(r"\b(cdc|mirror)\b", r"least_\1", text)
    return [statement.strip() for statement in re.split(";" if ";" in text else "\n", text) if statement.strip()]


@pytest.fixture
def prepared(lab):
    """Gives a new server as it comes, with the manual's set-up for a "source" or a "target"."""
    servers = []

    def make(engine, role):
        options = ["--log-bin=binlog", "--binlog-format=ROW"] * (engine == "mariadb" and role == "source")
        servers.append(server := lab.server(engine, f"plain-{role}", options))
        if engine == "redis":
            for line in statements("ACL SETUSER"):
                server.client.execute_command(*line.split())
        elif role == "target":
            server.sql(*statements("CREATE ROLE mirror" if engine == "postgres" else "CREATE USER mirror"))
        elif engine == "postgres":
            server.sql("CREATE ROLE shop_owner", "CREATE DATABASE shop OWNER shop_owner", *statements("ROLE cdc"))
            server.restart()
        else:
            server.sql("CREATE DATABASE shop", *statements("CREATE USER cdc"))
        return server

    yield make
    for server in servers:
        lab.discard(server)


def initialised(agent, source, target, state):
    job = agent()
    job.env |= {"SOURCE_PASSWORD": PASSWORD, "TARGET_PASSWORD": PASSWORD}
    urls = source.url("shop").replace("//", "//least_cdc@"), target.url().replace("//", "//least_mirror@")
    job.file.write_text(job.call("init", *urls, *state).stdout)
    return job


@pytest.mark.slow
@pytest.mark.parametrize("engine, target_engine", zip(SOURCES, ["mysql", "postgres", "mariadb"], strict=True))
def test_least_grants_serve_every_command(agent, prepared, engine, target_engine):
    source, target, state = prepared(engine, "source"), prepared(target_engine, "target"), prepared("redis", "state")
    url = state.url("1").replace("//", f"//least_cdc:{PASSWORD}@")
    job = initialised(agent, source, target, ["--state", url])

    def differs():
        with source.database("shop") as original, target.database("shop") as copy:
            return difference(original, copy, engine == target_engine)

    with source.database("shop") as database:
        database.sql(*["SET ROLE shop_owner"] * (engine == "postgres"), *ORDERS)
        job.command("check")
        job.start()
        job.wait_for(lambda: not differs(), differs)
        database.sql(
            "ALTER TABLE orders ADD total int DEFAULT 3",
            "UPDATE orders SET state = 'paid'",
            "CREATE TABLE later (id int PRIMARY KEY, note varchar(9) UNIQUE)",
            "INSERT INTO later VALUES (1, 'a'), (2, 'b')",
            "DELETE FROM later WHERE id = 1",
        )
        job.wait_for(lambda: not differs(), differs)
    with target.database("shop") as copy:
        copy.sql("UPDATE orders SET total = 4 WHERE id = 2")
    job.command("verify", status=3)
    job.command("verify", "--repair", status=None)
    assert differs() == ""
    assert json.loads(job.command("status", "--json").stdout)["running"]
    job.stop()
    assert "shop" in job.call("offsets", "--state", url).stdout
    job.command("remove", "--yes")
    assert state.client.execute_command("ACL", "LOG") == []


@pytest.mark.parametrize("engine", SOURCES)
def test_check_gives_the_grants_that_a_target_lacks(lab, shop, agent, engine):
    source, target = shop("postgres", *ORDERS), lab.server(engine, "target")
    login = "PASSWORD" if engine == "postgres" else "IDENTIFIED BY"
    target.sql(f"CREATE USER least_mirror {login} '{PASSWORD}'")
    job = initialised(agent, source, target, [])
    job.file.write_text(job.file.read_text().replace("least_cdc", "cdc"))

    def mend():
        (cure,) = re.findall(r"On the target, run: (.*);", job.command("check", status=1).stdout)
        with target.database("shop" if "SCHEMA" in cure else None) as database:
            database.sql(cure)
        job.command("check")

    try:
        mend()
        if engine == "postgres":
            target.sql("ALTER DATABASE shop OWNER TO postgres")
            mend()
        else:
            for grant in re.findall(r"GRANT (.*) ON", statements("CREATE USER mirror")[1], re.S)[0].split(","):
                target.sql(f"REVOKE {grant} ON shop.* FROM least_mirror")
                mend()
        job.once()
    finally:
        target.drop_database("shop")
        target.sql("DROP USER least_mirror")


def test_own_publication_needs_only_select(agent, prepared):
    source, target = prepared("postgres", "source"), prepared("postgres", "target")
    source.sql("REVOKE CREATE ON DATABASE shop FROM least_cdc", "REVOKE shop_owner FROM least_cdc")
    job = initialised(agent, source, target, [])
    job.file.write_text(job.file.read_text().replace("table-pattern", "publication.name = shop\ntable-pattern"))
    with source.database("shop") as original:
        original.sql(*ORDERS, "CREATE TABLE customers (id int PRIMARY KEY)", *statements("CREATE PUBLICATION"))
        job.command("check")
        job.once()
        original.sql("INSERT INTO customers VALUES (1)", "DELETE FROM orders WHERE id = 1")
        job.once()
        with target.database("shop") as copy:
            assert difference(original, copy, same_engine=True) == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_the_state_to_the_owner_of_its_folder(shop, example):
    job = example(TO_SQLITE[0], {5432: shop("postgres", *ORDERS)})
    (folder := job.folder / "service").mkdir()
    shutil.chown(folder, "nobody")
    job.command("run", "--once", "--state", str(folder))
    assert {file.owner() for file in folder.iterdir()} == {"nobody"}


@pytest.mark.parametrize("name", ["st-agent.service", "st-agent@.service"])
def test_unit_is_sound_and_confined(tmp_path, name):
    unit, analyze = tmp_path / name.replace("@", "@shop"), find_program("systemd-analyze")
    text = (ROOT / "etc" / name).read_text()
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", str(PROGRAM), text))
    verified = subprocess.run([analyze, "verify", "--man=no", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stdout + verified.stderr, verified.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)


def completions(*words):
    script = '. "$0"; COMP_WORDS=(st-agent "$@"); COMP_CWORD=$#; _st_agent; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, ROOT / "etc/completion/st-agent", *words]
    return set(subprocess.check_output(command, text=True, env={"PATH": os.environ["PATH"]}).split())


def test_completion_and_manual_know_every_command_and_option(agent):
    usage, manual = agent().call("--help").stdout, (ROOT / "man/st-agent.1").read_text()
    commands = dict(re.findall(r"^  (\w+) (.*)", usage, re.M))
    assert completions("") == set(commands)
    for command, synopsis in commands.items():
        options = set(re.findall(r"--\w+", f"{synopsis} {usage.splitlines()[0]}"))
        assert options <= completions(command, "--") and f".It Cm {command} " in manual
    for option in re.findall(r"--\w+", usage):
        assert any(option in completions(*words, "--") for words in [[], *zip(commands)])
        assert f"Fl {option[1:]}" in manual
