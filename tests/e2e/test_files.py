"""The sinks LocalFile and Csv."""

import csv
import json

import pytest
from harness.jobs import fake_job, listed, redirect

AWKWARD = listed(
    "id = int, text = string, at = timestamp",
    r'1, "a,\"b\"\nc", "2031-02-03 04:05:06.120"',
    '2, "", "2031-02-03T04:05:06"',
    "3, null, null",
)


def files(folder):
    """The visible ones, by their path in the folder."""
    found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in sorted(found.items()) if not name.startswith(".")}


def test_csv_quotes_only_what_is_ambiguous(agent, tmp_path):
    agent(fake_job(AWKWARD, "Csv { path = out/rows.csv }")).command("run")
    expected = b'1,"a,""b""\nc",2031-02-03 04:05:06.12\n2,"",2031-02-03 04:05:06.0\n3,,\n'
    assert files(tmp_path / "out") == {"rows.csv": expected}
    assert len(list((tmp_path / "out").iterdir())) == 1


def test_csv_shows_the_kind_of_each_change(agent, tmp_path):
    rows = listed("n = int", "1", "UPDATE_BEFORE 1", "UPDATE_AFTER 2", "DELETE 2")
    agent(fake_job(rows, 'Csv { path = out.csv, field_delimiter = "||" }')).command("run")
    assert (tmp_path / "out.csv").read_text() == "+I||1\n-U||1\n+U||2\n-D||2\n"


def test_csv_replaces_only_its_own_files_and_only_if_told(agent, tmp_path):
    rows = listed("n = int", "1", "2")
    agent(fake_job(rows, "Csv { path = out, num_files = 3 }")).command("run")
    assert files(tmp_path / "out") == {"1": b"1\n", "2": b"2\n", "3": b""}
    assert "write_mode" in agent(fake_job(rows, "Csv { path = out, num_files = 3 }")).command("run", status=1).stderr
    (tmp_path / "out" / "notes").write_text("mine")
    overwriting = agent(fake_job(rows, "Csv { path = out, write_mode = OVERWRITE }"))
    overwriting.command("run", status=1)
    assert len(files(tmp_path / "out")) == 4
    (tmp_path / "out" / "notes").unlink()
    overwriting.command("run")
    assert (tmp_path / "out").read_text() == "1\n2\n"


def test_json_lines_keep_nested_values_and_take_an_encoding(agent, tmp_path):
    source = listed('m = "map<int,array<date>>", r { s = string, b = bytes }', '{ 7 = ["2031/02/03"] }, ["茶", "AP8="]')
    agent(fake_job(source, "LocalFile { path = out, file_format_type = json, encoding = GBK }")).command("run")
    (text,) = files(tmp_path / "out").values()
    assert json.loads(text.decode("gbk")) == {"m": {"7": ["2031-02-03"]}, "r": {"s": "茶", "b": "AP8="}}


def test_no_name_or_value_leads_out_of_the_folder(agent, tmp_path):
    source = listed("k = string, n = int", '"../../up", 1', '"..", 2', "null, 3", schema='table = "a/b"')
    sink = 'path = "out/${table_name}", partition_by = [k], partition_dir_expression = "${v0}"'
    agent(fake_job(source, f"LocalFile {{ {sink}, enable_header_write = true }}")).command("run")
    assert {name.rpartition("/")[0]: text for name, text in files(tmp_path / "out").items()} == {
        "a%2Fb/%2E.%2F..%2Fup": b"n\n1",
        "a%2Fb/%2E.": b"n\n2",
        "a%2Fb/__HIVE_DEFAULT_PARTITION__": b"n\n3",
    }


def test_save_modes_act_on_the_folder(agent, tmp_path):
    def run(options, status=0):
        agent(fake_job(AWKWARD, f"LocalFile {{ path = out, batch_size = 2, {options} }}")).command("run", status=status)
        return len(files(tmp_path / "out"))

    assert [run(""), run(""), run("data_save_mode = DROP_DATA")] == [2, 4, 2]
    assert run("data_save_mode = ERROR_WHEN_DATA_EXISTS", status=1) == 2


def test_failed_batch_job_leaves_no_file(agent, tmp_path):
    source = listed("s = string", "fine", "茶")
    agent(fake_job(source, "LocalFile { path = out, batch_size = 1, encoding = latin1 }")).command("run", status=1)
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_kill_neither_repeats_nor_loses_a_row(mirror, source):
    m = mirror(source, "sqlite", env="checkpoint.interval = 20", source_options="plugin_output = rows")
    redirect(
        m,
        """LocalFile { plugin_input = rows, path = "json/${table_name}", file_format_type = json }
        Csv { plugin_input = rows, path = "csv/${table_name}.csv" }""",
    )
    m.source.sql("CREATE TABLE t (n int PRIMARY KEY)")
    count = 0

    def insert():
        nonlocal count
        m.source.sql(f"INSERT INTO t VALUES {', '.join(f'({count + i})' for i in range(20))}")
        count += 20
        return len(files(m.folder / "json"))

    for attempt in range(6):
        goal = insert() + attempt
        m.start()
        m.wait_for(lambda goal=goal: insert() >= goal)
        m.kill()
    with (m.folder / "csv" / "t.csv").open("a") as torn:
        torn.write("+I,99")
    m.once()
    lines = [line for text in files(m.folder / "json").values() for line in text.splitlines()]
    assert sorted(json.loads(line)["n"] for line in lines) == list(range(count))
    rows = csv.reader((m.folder / "csv" / "t.csv").read_text().splitlines())
    assert sorted(int(n) for _, n in rows) == list(range(count))


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_copy_for_one_sink_leaves_the_history_of_another_whole(mirror, source):
    m = mirror(source, "sqlite", source_options="plugin_output = rows")
    old, new = (f"Csv {{ plugin_input = rows, path = {name}.csv }}" for name in ("old", "new"))
    redirect(m, old)
    m.source.sql("CREATE TABLE t (n int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    m.once()
    m.source.sql("INSERT INTO t VALUES (2)", "DELETE FROM t WHERE n = 1")
    redirect(m, f"{old}\n{new}")
    m.once()
    m.source.sql("INSERT INTO t VALUES (3)")
    m.once()
    assert (m.folder / "old.csv").read_text() == "+I,1\n+I,2\n-D,1\n+I,3\n"
    assert (m.folder / "new.csv").read_text() == "+I,2\n+I,3\n"


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_merged_history_stays_whole_through_ddl_while_a_new_sink_waits_for_its_copy(mirror, source):
    merge = (
        'TableMerge { plugin_input = rows, plugin_output = merged, table_match_regex = ".*", database = d, table = t }'
    )
    m = mirror(source, "sqlite", source_options="plugin_output = rows", transform=merge)
    old, new = (f"Csv {{ plugin_input = merged, path = {name}.csv }}" for name in ("old", "new"))
    redirect(m, old)
    m.source.sql("CREATE TABLE a (n int PRIMARY KEY)", "CREATE TABLE b (n int PRIMARY KEY)", "INSERT INTO a VALUES (1)")
    m.once()
    m.source.sql("INSERT INTO b VALUES (2)", "CREATE INDEX by_n ON a (n)", "DELETE FROM a", "INSERT INTO a VALUES (3)")
    redirect(m, f"{old}\n{new}")
    m.once()
    assert (m.folder / "old.csv").read_text() == "+I,1\n+I,2\n-D,1\n+I,3\n"
    assert sorted((m.folder / "new.csv").read_text().split()) == ["+I,2", "+I,3"]


def test_history_keeps_its_columns_across_a_restart_and_needs_whole_rows(mirror):
    m = mirror("postgres", "sqlite", transform="RowKindExtractor {}")
    redirect(m, "Csv { path = history.csv }")
    m.source.sql("CREATE TABLE t (n int PRIMARY KEY, big text)", "ALTER TABLE t ALTER big SET STORAGE EXTERNAL")
    m.source.sql("INSERT INTO t VALUES (1, 'a')")
    m.once()
    m.source.sql("UPDATE t SET n = 2", "DELETE FROM t")
    m.once()
    assert (m.folder / "history.csv").read_text() == "1,a,+I\n1,,-U\n2,a,+U\n2,,-D\n"
    m.source.sql("INSERT INTO t VALUES (3, repeat('x', 9000))", "UPDATE t SET n = 4")
    assert "REPLICA IDENTITY FULL" in m.once(status=1).stderr
