"""Real servers, the agent's process, and a comparison of source and target."""

from harness.agent import Agent, Mirror, wait_until
from harness.database import DATABASE_ERRORS, Database
from harness.servers import PASSWORD, Lab, Server

SOURCES = ["postgres", "mysql", "mariadb"]
PAIRS = [(s, t) for s in SOURCES for t in ("postgres", "mariadb" if s == "mariadb" else "mysql", "sqlite")]

__all__ = [
    "DATABASE_ERRORS",
    "PAIRS",
    "PASSWORD",
    "SOURCES",
    "Agent",
    "Database",
    "Lab",
    "Mirror",
    "Server",
    "wait_until",
]
