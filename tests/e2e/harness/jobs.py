"""Job files for sinks other than Jdbc."""

from harness.agent import Mirror


def fake_job(source: str, sink: str, transform: str = "", env: str = "") -> str:
    return f"env {{ {env} }}\nsource {{ FakeSource {{ {source} }} }}\ntransform {{ {transform} }}\nsink {{ {sink} }}\n"


def listed(fields: str, *rows: str, schema: str = "") -> str:
    """A FakeSource's options. A row is its values, with its kind before them unless that is INSERT."""
    items = []
    for row in rows:
        kind, _, values = row.partition(" ") if row.startswith(("UPDATE_", "DELETE ")) else ("INSERT", "", row)
        items.append(f"{{ kind = {kind}, fields = [{values}] }}")
    return f"schema {{ fields {{ {fields} }}\n{schema} }}, rows = [{', '.join(items)}]"


def redirect(mirror: Mirror, sink: str) -> None:
    """Gives a mirror's job another sink."""
    mirror.file.write_text(f"{mirror.file.read_text()}\nsink {{ {sink} }}\n")
