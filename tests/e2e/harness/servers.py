"""Throwaway servers on free loopback ports. Each starts on first use, and dies with the process that started it."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import redis

from harness.database import DATABASE_ERRORS, PASSWORD, Database, MysqlDatabase, PostgresDatabase, SqliteDatabase

SEARCH_PATH = os.environ.get("PATH", "") + ":/usr/sbin"
REPLICATION_GRANTS = "SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT"


class MissingServer(Exception):
    """The server's program is not installed."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def find_program(name: str, folder: str = SEARCH_PATH) -> str:
    found = shutil.which(name, path=folder)
    if found is None:
        raise MissingServer(f"{name} is not installed; tests/run installs it")
    return found


class Server:
    """A source has the user `cdc`, any other server the user `mirror`. Tests connect as the superuser."""

    engine = ""
    account = ""  # Who runs it when the tests are root.
    stop_signal = signal.SIGTERM
    crash_signal = signal.SIGKILL

    def __init__(self, role: str, folder: Path, durable: bool, options: list[str]) -> None:
        self.role, self.folder, self.durable, self.options = role, folder, durable, options
        self.user = "cdc" if role.startswith("source") else "mirror"
        self.data, self.log = folder / "data", folder / "server.log"
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None

    def command(self) -> list[str]:
        raise NotImplementedError

    def create(self) -> None:
        """Makes the data folder, starts the server and adds the agent's user."""
        self.start()

    def database(self, name: str | None = None) -> Database:
        raise NotImplementedError

    def url(self, database: str = "") -> str:
        return f"jdbc:{self.engine}://127.0.0.1:{self.port}/{database}"

    def drop_database(self, name: str) -> None:
        raise NotImplementedError

    def sql(self, *statements: str) -> list[tuple]:
        with self.database() as database:
            return database.sql(*statements)

    def is_ready(self) -> bool:
        try:
            return bool(self.sql("SELECT 1"))
        except DATABASE_ERRORS:
            return False

    def spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        prefix = ["setpriv", "--pdeathsig=KILL"]
        if self.account and os.geteuid() == 0:
            shutil.chown(self.folder, self.account)
            prefix += [f"--reuid={self.account}", f"--regid={self.account}", "--clear-groups"]
        with self.log.open("ab") as log:
            return subprocess.Popen(
                prefix + command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )

    def failure(self) -> RuntimeError:
        return RuntimeError(f"{self.engine} did not start:\n{self.log.read_text(errors='replace')[-2000:]}")

    def run_tool(self, command: list[str]) -> None:
        if self.spawn(command).wait() != 0:
            raise self.failure()

    def start(self) -> None:
        self.process = self.spawn(self.command() + self.options)
        deadline = time.monotonic() + 180
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.03)

    def stop(self, crash: bool = False) -> None:
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.crash_signal if crash else self.stop_signal)
            self.process.wait(120)

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()


class Postgres(Server):
    engine, account = "postgres", "postgres"
    stop_signal, crash_signal = signal.SIGINT, signal.SIGQUIT

    @staticmethod
    def program(name: str) -> str:
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        return find_program(name, os.environ.get("PG_BIN") or str(installed[-1] if installed else SEARCH_PATH))

    def command(self) -> list[str]:
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", f"unix_socket_directories={self.folder}"]
        settings += ["wal_level=logical"] if self.user == "cdc" else []
        settings += [] if self.durable else ["fsync=off"]
        return [self.program("postgres"), "-D", str(self.data), *(f"--{setting}" for setting in settings)]

    def create(self) -> None:
        secret = self.folder / "secret"
        secret.write_text(PASSWORD)
        secret.chmod(0o644)
        flags = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={secret}", "--locale=C.UTF-8", "--no-sync"]
        self.run_tool([self.program("initdb"), "-D", str(self.data), *flags])
        self.start()
        self.sql(f"CREATE ROLE {self.user} LOGIN SUPERUSER REPLICATION PASSWORD '{PASSWORD}'")

    def database(self, name: str | None = None) -> Database:
        return PostgresDatabase(self.port, name or "postgres")

    def url(self, database: str = "") -> str:
        return f"jdbc:postgresql://127.0.0.1:{self.port}/{database or 'postgres'}"

    def drop_database(self, name: str) -> None:
        self.sql(
            f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'",
            f"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = '{name}'",
            f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)',
        )


class Mariadb(Server):
    engine = "mariadb"

    def common(self) -> list[str]:
        root = ["--user=root"] if os.geteuid() == 0 else []
        return ["--no-defaults", f"--datadir={self.data}", f"--tmpdir={self.folder}", *root]

    def serving(self) -> list[str]:
        quick = [] if self.durable else ["--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0"]
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        return [*self.common(), *address, *quick, f"--server-id={self.port}", f"--pid-file={self.folder}/pid"]

    def command(self) -> list[str]:
        log = ["--log-bin=binlog", "--binlog-format=ROW"] if self.user == "cdc" else []
        return [find_program("mariadbd"), *self.serving(), *log]

    def initialise(self) -> None:
        flags = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        self.run_tool([find_program("mariadb-install-db"), *self.common(), *flags])

    def create(self) -> None:
        self.initialise()
        self.start()
        grants = REPLICATION_GRANTS if self.user == "cdc" else "ALL"
        self.sql(f"CREATE USER {self.user} IDENTIFIED BY '{PASSWORD}'", f"GRANT {grants} ON *.* TO {self.user}")

    def database(self, name: str | None = None) -> Database:
        return MysqlDatabase(self.folder / "socket", name)

    def drop_database(self, name: str) -> None:
        self.sql("SET foreign_key_checks = 0", f"DROP DATABASE IF EXISTS `{name}`")


class Mysql(Mariadb):
    engine = "mysql"

    @staticmethod
    def program(name: str) -> str:
        if not os.environ.get("MYSQL_PREFIX"):
            raise MissingServer("MYSQL_PREFIX names no MySQL 8.4; tests/run installs one where micromamba is at hand")
        return find_program(name, os.environ["MYSQL_PREFIX"] + "/bin")

    def command(self) -> list[str]:
        return [
            self.program("mysqld"),
            *self.serving(),
            "--skip-mysqlx",
            "--gtid-mode=ON",
            "--enforce-gtid-consistency",
        ]

    def initialise(self) -> None:
        self.run_tool([self.program("mysqld"), *self.common(), "--initialize-insecure"])


class Sqlite(Server):
    """No process: each database is a file in the folder."""

    engine = "sqlite"

    def start(self) -> None:
        self.data.mkdir(exist_ok=True)

    def database(self, name: str | None = None) -> Database:
        return SqliteDatabase(self.data / f"{name}.db")

    def url(self, database: str = "") -> str:
        return f"jdbc:sqlite:{self.data}/{database}.db"

    def drop_database(self, name: str) -> None:
        for file in self.data.glob(f"{name}.db*"):
            file.unlink()


class Redis(Server):
    engine = "redis"

    def command(self) -> list[str]:
        return [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    @property
    def client(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.port, decode_responses=True)

    def is_ready(self) -> bool:
        try:
            return bool(self.client.ping())
        except redis.AuthenticationError:
            return True
        except redis.RedisError:
            return False

    def url(self, database: str = "") -> str:
        return f"redis://127.0.0.1:{self.port}/{database or 0}"


KINDS: dict[str, type[Server]] = {kind.engine: kind for kind in (Postgres, Mysql, Mariadb, Sqlite, Redis)}


class Lab:
    """The servers of one run. Unless `durable`, they skip fsync, which only a power cut could show."""

    def __init__(self, durable: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="st-agent-"))
        self.folder.chmod(0o755)
        self.durable = durable
        self.servers: dict[tuple[type[Server], str], Server] = {}

    def server(self, kind: str | type[Server], role: str = "target", options: list[str] | None = None) -> Server:
        """One for each kind and role. A role that starts with "source" keeps a log. `options` count on first use."""
        maker = KINDS[kind] if isinstance(kind, str) else kind
        if (maker, role) not in self.servers:
            folder = Path(tempfile.mkdtemp(prefix=f"{maker.engine}-", dir=self.folder))
            folder.chmod(0o755)
            server = maker(role, folder, self.durable, options or [])
            server.create()
            self.servers[maker, role] = server
        return self.servers[maker, role]

    def discard(self, server: Server) -> None:
        """For a server that a test has spoilt, or that no other test needs."""
        server.stop(crash=True)
        shutil.rmtree(server.folder, ignore_errors=True)
        del self.servers[type(server), server.role]

    def close(self) -> None:
        for server in list(self.servers.values()):
            self.discard(server)
        shutil.rmtree(self.folder, ignore_errors=True)
