"""Flink CDC pipelines from the `values` source to the `values` sink, and SeaTunnel's Sql. No server is needed."""

import json
import re

import pytest

ID = {"name": "id", "type": "INT", "nullable": False}
NAME = {"name": "name", "type": "VARCHAR(10)"}
SALARY = {"name": "salary", "type": "INT"}


def table(name="db.staff", *events, columns=(ID, NAME, SALARY), key=("id",)):
    return {"table": name, "columns": columns, "primary_keys": key, "events": events}


def insert(**row):
    return {"op": "INSERT", "after": row}


def update(before, **changed):
    return {"op": "UPDATE", "before": before, "after": before | changed}


def alter(*columns):
    return {"op": "ALTER", "columns": columns}


@pytest.fixture
def play(agent):
    """Gives the lines printed, with each change shortened to `table OP [before] [after]`; and the log."""

    def run(tables, rest="", sink="", status=0):
        job = agent(
            f"source:\n  type: values\n  path: events.json\nsink:\n  type: values\n  {sink}\n{rest}", "job.yaml"
        )
        (job.folder / "events.json").write_text(json.dumps(tables))
        done = job.command("run", status=status)
        change = r"DataChangeEvent\{tableId=(.*), before=(\[.*\]), after=(\[.*\]), op=(\w+), meta=\(\)\}"
        return re.sub(change, r"\1 \4 \2 \3", done.stdout).splitlines(), done.stderr

    return run


@pytest.mark.parametrize(
    "kind, result, adjusted",
    [
        ("INT", "DECIMAL(12, 1)", "6600.0"),
        ("DECIMAL(10, 2)", "DECIMAL(12, 3)", "6600.000"),
        ("DOUBLE", "DOUBLE", "6600.000000000001"),
    ],
)
def test_a_rule_works_on_any_kind_of_number(play, kind, result, adjusted):
    rows = insert(id=1, name="a", salary=6000), insert(id=2, name="b", salary=5000), insert(id=3, name="c")
    lines, log = play(
        table("db.tbl1", *rows, columns=(ID, NAME, SALARY | {"type": kind}), key=()),
        """
transform:
  - source-table: db.tbl1
    projection: id, name, salary * 1.1 AS adjusted_salary
    filter: salary > 5000
    primary-keys: id
    partition-keys: department
    table-options: bucket=5
""",
    )
    assert lines == [
        "CreateTableEvent{tableId=db.tbl1, schema=columns={`id` INT NOT NULL,`name` VARCHAR(10),"
        f"`adjusted_salary` {result}}}, primaryKeys=id, partitionKeys=department, options=({{bucket=5}})}}",
        f"db.tbl1 INSERT [] [1, a, {adjusted}]",
    ]
    assert "partition key is not in the projection" in log


@pytest.mark.parametrize(
    "converter, leaving", [("", "DELETE [1, 20, -U] []"), ("SOFT_DELETE", "INSERT [] [1, 20, -U]")]
)
def test_an_update_that_crosses_the_filter_is_an_insert_or_a_delete(play, converter, leaving):
    events = [update({"id": 1, "salary": old}, salary=new) for old, new in [(1, 2), (2, 10), (10, 20), (20, 3)]]
    lines, _ = play(
        table("db.staff", *events),
        rf"""
transform:
  - source-table: DB.\.*
    projection: id, salary AS pay, __data_event_type__ AS op
    filter: pay >= 10
    converter-after-transform: {converter}
""",
    )
    assert lines[1:] == [
        "db.staff INSERT [] [1, 10, +U]",
        "db.staff UPDATE [1, 10, -U] [1, 20, +U]",
        f"db.staff {leaving}",
    ]


def test_rules_for_the_same_tables_lose_no_rows(play):
    rules = "transform:\n  - {source-table: db.staff, filter: id = 1}\n  - {source-table: db.staff, filter: id = 3%s}"
    staff = table("db.staff", insert(id=1), insert(id=2), insert(id=3))
    assert [line.split()[3] for line in play(staff, rules % "")[0][1:]] == ["[1,", "[3,"]
    assert "would never apply" in play(staff, rules % ", projection: id", status=2)[1]


def test_only_a_star_passes_new_columns_on(play):
    events = alter(ID, NAME, SALARY, {"name": "age", "type": "INT"}), insert(id=1, salary=2, age=3)
    lines, _ = play(
        [table("db.a", *events), table("db.b", *events)],
        r"""
transform:
  - source-table: db.a
    projection: \*, salary + 1 AS more
  - source-table: db.b
    projection: id, salary + 1 AS more
pipeline: {schema.change.behavior: evolve}
""",
    )
    assert [line for line in lines if not line.startswith("Create")] == [
        "AddColumnEvent{tableId=db.a, addedColumns=[ColumnWithPosition{column=`age` INT, position=AFTER, "
        "existedColumnName=salary}]}",
        "db.a INSERT [] [1, null, 2, 3, 3]",
        "db.b INSERT [] [1, 3]",
    ]


CHANGES = table(
    "db.t",
    alter(ID, {"name": "title", "type": "VARCHAR(10)", "was": "name"}, SALARY),
    alter(ID, {"name": "title", "type": "VARCHAR(10)"}, SALARY | {"type": "BIGINT"}),
    insert(id=1, title="a", salary=2),
    alter(ID, {"name": "title", "type": "VARCHAR(10)"}),
    insert(id=2, title="b"),
    {"op": "TRUNCATE"},
    {"op": "DROP"},
)
RENAMED = "RenameColumnEvent{tableId=db.t, nameMapping={name=title}}"
WIDENED = "AlterColumnTypeEvent{tableId=db.t, typeMapping={salary=BIGINT}, oldTypeMapping={salary=INT}, comments={}}"
DROPPED = "DropColumnEvent{tableId=db.t, droppedColumnNames=[salary]}"
GONE = ["TruncateTableEvent{tableId=db.t}", "DropTableEvent{tableId=db.t}"]
FOLLOWED = [RENAMED, WIDENED, "db.t INSERT [] [1, a, 2]", DROPPED, "db.t INSERT [] [2, b]", *GONE]
KEPT = [
    "AddColumnEvent{tableId=db.t, addedColumns=[ColumnWithPosition{column=`title` VARCHAR(10), position=LAST, "
    "existedColumnName=null}]}",
    WIDENED,
    "db.t INSERT [] [1, null, 2, a]",
    "db.t INSERT [] [2, null, null, b]",
]
IGNORED = ["db.t INSERT [] [1, null, 2]", "db.t INSERT [] [2, null, null]"]


@pytest.mark.parametrize(
    "behavior, sink, expected",
    [
        ("evolve", "", FOLLOWED),
        ("TRY_EVOLVE", "", FOLLOWED),
        ("lenient", "", KEPT),
        ("lenient", "exclude.schema.changes: []", KEPT + GONE),
        ("ignore", "", IGNORED),
        ("exception", "exclude.schema.changes: [all]", IGNORED),
        (
            "evolve",
            "include.schema.changes: [rename]",
            [RENAMED, "db.t INSERT [] [1, a, 2]", "db.t INSERT [] [2, b, null]"],
        ),
    ],
)
def test_schema_changes_follow_the_behavior(play, behavior, sink, expected):
    assert play(CHANGES, f"pipeline: {{schema.change.behavior: {behavior}}}", sink)[0][1:] == expected


def test_exception_stops_at_the_first_change(play):
    lines, log = play(CHANGES, "pipeline: {schema.change.behavior: exception}", status=1)
    assert len(lines) == 1 and "rename.column" in log


def test_a_value_that_the_target_cannot_hold_is_not_turned_into_null(play):
    events = alter(ID, NAME, SALARY | {"type": "BIGINT"}), insert(id=1, salary=2**31)
    lines, log = play(table("db.t", *events), "pipeline: {schema.change.behavior: ignore}", status=1)
    assert len(lines) == 1 and 'column "salary"' in log


@pytest.mark.parametrize(
    "mode, targets", [("ALL_MATCH", ["ods.items_7", "x.y.all_items"]), ("FIRST_MATCH", ["ods.items_7"])]
)
def test_routes_name_the_targets(play, mode, targets):
    lines, _ = play(
        [table("shop_7.items", insert(id=1)), table("SHOP_7.items", insert(id=1))],
        rf"""
route:
  - source-table: shop_(\d+).(\.*)
    sink-table: ods.$2_$1
  - source-table: other.t, shop_7.items
    sink-table: x.y.all_<>
    replace-symbol: <>
pipeline: {{route-mode: {mode}}}
""",
    )
    assert [line.split()[0] for line in lines if "INSERT" in line] == [*targets, "SHOP_7.items"]


def test_merged_tables_widen_their_target(play):
    wide = ID | {"type": "BIGINT"}, {"name": "salary", "type": "DECIMAL(6, 2)"}, {"name": "age", "type": "INT"}
    first, second = table("db.a", insert(id=1, name="a", salary=5)), table("db.b", insert(id=2, age=3), columns=wide)
    lines, _ = play([first, second], r"route: [{source-table: 'db.\.*', sink-table: db.all}]")
    assert lines[1:] == [
        "db.all INSERT [] [1, a, 5]",
        "AddColumnEvent{tableId=db.all, addedColumns=[ColumnWithPosition{column=`age` INT, position=LAST, "
        "existedColumnName=null}]}",
        "AlterColumnTypeEvent{tableId=db.all, typeMapping={id=BIGINT NOT NULL, salary=DECIMAL(12, 2)}, "
        "oldTypeMapping={id=INT NOT NULL, salary=INT}, comments={}}",
        "db.all INSERT [] [2, null, null, 3]",
    ]


RULE = "transform:\n  - source-table: db.staff\n    "


@pytest.mark.parametrize(
    "rest, line, words",
    [
        (RULE + "projection: id, name AS c, c AS d", 9, "is itself computed"),
        (RULE + "projection: name", 9, 'leaves out its key column "id"'),
        (RULE + "filter: salary", 9, "must be BOOLEAN"),
    ],
)
def test_a_rule_that_does_not_fit_its_table_says_why(play, rest, line, words):
    _, log = play(table(), rest, status=2)
    assert f"job.yaml:{line}:" in log and words in log


@pytest.mark.parametrize(
    "rest, line, words",
    [
        ("mapping: []", 7, 'unexpected key "mapping"'),
        ("transform:\n  source-table: a.b", 7, "with a dash"),
        ("route:\n  - source-table: a.b", 8, 'missing required field "sink-table"'),
        ("route:\n  - {source-table: 'a.(', sink-table: b}", 8, "invalid table pattern"),
        ("transform:\n  - source-table: db.t_.*", 8, "is any character"),
        (RULE + "filters: id > 1", 9, 'Did you mean "filter"'),
        (RULE + "projection: *", 9, "bare star"),
        (RULE + "projection: id + 1", 9, "has no name"),
        (RULE + "projection: id AS __table_name__", 9, "metadata column"),
        (RULE + "filter: addone(id) > 1", 9, "unknown function addone"),
        (RULE + "table-options: a=1, b", 9, "not key=value"),
        (RULE + "converter-after-transform: soft", 9, "SOFT_DELETE"),
        ("pipeline:\n  user-defined-function:\n    - name: addone", 8, '"addone" is not supported'),
        ("pipeline:\n  model:\n    - model-name: CHAT", 8, '"CHAT" is not supported'),
        ("pipeline:\n  local-time-zone: Mars/Olympus", 8, "unknown time zone"),
        ("pipeline:\n  name: a\n  name: b", 9, "repeated"),
        ("  exclude.schema.changes: [grow]", 7, 'unknown kind of schema change "grow"'),
        ("  password: ${NO_SUCH_VARIABLE}", 7, "has no value"),
        ("route: " + "[" * 1000 + "]" * 1000, 7, "nested too deeply"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), r"\d+", "too large"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_wrong_file_is_refused_at_its_line(play, rest, line, words):
    _, log = play(table(), rest, status=2)
    assert re.search(rf"job\.yaml:{line}:", log) and words in log


def test_variables_and_saved_forms_change_nothing(agent):
    text = "source: {type: values, path: '${FILE}'}\nsink:\n  type: values\n" + RULE + "filter: id > ${least}"
    job = agent("\ufeff" + text.replace("\n", "\r\n"), "job.yaml")
    job.env["FILE"] = "staff.json"
    (job.folder / "staff.json").write_text(json.dumps(table("db.staff", insert(id=1), insert(id=2))))
    assert re.findall(r"after=\[(\d)", job.command("run", "-i", "least=1").stdout) == ["2"]


def run_sql(agent, query, status=0):
    job = agent(f'''
source {{ FakeSource {{
  schema {{ fields {{ id = int, tags = string }} }}
  rows = [{{ kind = INSERT, fields = [1, "a,b"] }}, {{ kind = INSERT, fields = [2, null] }}]
}} }}
transform {{ Sql {{ query = """{query}""" }} }}
sink {{ Console {{}} }}
''')
    done = job.command("run", status=status)
    return re.findall(r"kind=INSERT : (.*)", done.stdout), done.stdout + done.stderr


def test_sql_names_filters_and_explodes(agent):
    rows, output = run_sql(agent, "select id + 1, tags t from dual where id < 2")
    assert rows == ["2, a,b"] and "id + 1<INT>, t<STRING>" in output
    rows, _ = run_sql(agent, "SELECT * FROM dual LATERAL VIEW OUTER EXPLODE(SPLIT(tags, ',')) AS tags")
    assert rows == ["1, a", "1, b", "2, "]


@pytest.mark.parametrize(
    "query", ["select id from t order by id", "select * from a join b", "select count(id) from t", "select id"]
)
def test_sql_refuses_what_needs_more_than_one_row(agent, query):
    assert "job.conf:6: invalid query" in run_sql(agent, query, status=2)[1]
