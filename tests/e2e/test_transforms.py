"""SeaTunnel's transforms other than Sql, and FakeSource, Console and Assert."""

import json

import pytest
from harness.jobs import fake_job, listed

PEOPLE = listed("id = int, name = string", '1, "Ada Byron King"', "2, null", schema="table = crm.people")
CHANGES = listed("id = int, n = int", "1, 5", "UPDATE_BEFORE 1, 5", "UPDATE_AFTER 1, 6", "DELETE 1, 6")
DOCUMENT = json.dumps('{"a": {"b": [{"n": 1, "t": "x"}, {"n": 5, "t": "y"}]}, "k k": "2031-02-03"}')


def printed(agent, source, transform=""):
    """Each row as TABLE KIND VALUES."""
    output = agent(fake_job(source, "Console {}", transform)).command("run").stdout
    lines = (line.partition("tableId=")[2] for line in output.splitlines() if "rowIndex" in line)
    return [line.replace("SeaTunnelRow#kind=", "").replace(" : ", " ", 1) for line in lines]


def values(agent, source, transform=""):
    return [row.split(" ", 2)[2] for row in printed(agent, source, transform)]


@pytest.mark.parametrize(
    "transform, expected",
    [
        ("Filter { fields = [name, id] }", ["Ada Byron King, 1", ", 2"]),
        ("Filter { exclude_fields = [name] }", ["1", "2"]),
        ("FieldMapper { field_mapper { name = who, id = id } }", ["Ada Byron King, 1", ", 2"]),
        ("Copy { fields { again = id } }", ["1, Ada Byron King, 1", "2, , 2"]),
        ('Replace { replace_field = name, pattern = " ", replacement = "$" }', ["1, Ada$Byron$King", "2, "]),
        (
            'Replace { replace_field = name, pattern = "(.) ", replacement = "<$1>", is_regex = true, '
            "replace_first = true }",
            ["1, Ad<a>Byron King", "2, "],
        ),
        (
            'Split { split_field = name, separator = " +", output_fields = [name, rest] }',
            ["1, Ada, Byron King", "2, , "],
        ),
        (
            "Metadata { metadata_fields { Table = t, RowKind = k } }",
            ["1, Ada Byron King, people, +I", "2, , people, +I"],
        ),
        ("TableFilter { table_pattern = peo }", []),
        ("Filter { table_match_regex = other, fields = [none] }", ["1, Ada Byron King", "2, "]),
        ("Filter { fields = [name], table_transform = [{ table_path = crm.people, fields = [id] }] }", ["1", "2"]),
    ],
)
def test_transform_gives_its_rows(agent, transform, expected):
    assert values(agent, PEOPLE, transform) == expected


@pytest.mark.parametrize(
    "transform, table",
    [
        (
            "TableRename { convert_case = UPPER, prefix = t_, "
            "replacements_with_regex = [{ replace_from = p, replace_to = q }, { replace_from = e, replace_to = i }] }",
            "CRM.t_PiOPLi",
        ),
        ("TableMerge { database = all, table = folk }", "all.folk"),
    ],
)
def test_table_takes_its_new_name(agent, transform, table):
    assert printed(agent, PEOPLE, transform)[0].split()[0] == table


def test_kinds_are_filtered_and_extracted(agent):
    def kinds(transform):
        return [row.split(" ", 1)[1] for row in printed(agent, CHANGES, transform)]

    assert kinds("FilterRowKind { exclude_kinds = [UPDATE_BEFORE, DELETE] }") == ["INSERT 1, 5", "UPDATE_AFTER 1, 6"]
    assert kinds("RowKindExtractor {}") == ["INSERT 1, 5, +I", "INSERT 1, 5, -U", "INSERT 1, 6, +U", "INSERT 1, 6, -D"]


@pytest.mark.parametrize(
    "path, kind, expected",
    [
        ("$.a.b[-1].n", "int", "5"),
        ("$['k k']", "date", "2031-02-03"),
        ("$.a.b[*].n", "array<int>", "[1, 5]"),
        ("$..t", "string", '["x","y"]'),
        ("$.a.b[?(@.n > 1 && @.t in ['y'])].t", "string", '["y"]'),
        ("$.a.b[:1]", "string", '[{"n":1,"t":"x"}]'),
        ("$.a.b.length()", "int", "2"),
        ("$.nothing", "int", ""),
    ],
)
def test_json_path_finds_its_value(agent, path, kind, expected):
    column = f'src_field = j, dest_field = j, path = "{path}", dest_type = {kind}, column_error_handle_way = SKIP'
    assert values(agent, listed("j = string", DOCUMENT), f"JsonPath {{ columns = [{{ {column} }}] }}") == [expected]


def test_random_rows_follow_their_options(agent):
    source = "row.num = 7, split.num = 3, parallelism = 2, int.min = 3, int.max = 5, string.template = [a], "
    rows = values(agent, source + "schema { fields { n = int, s = string } }")
    assert len(rows) == 14 and set(rows) <= {"3, a", "4, a"}


@pytest.mark.parametrize(
    "rule, holds",
    [
        ("row_rules = [{ rule_type = MAX_ROW, rule_value = 2 }]", True),
        ("row_rules = [{ rule_type = MAX_ROW, rule_value = 1 }]", False),
        ("field_rules = [{ field_name = id, field_type = bigint, field_value = [] }]", False),
        ("field_rules = [{ field_name = name, field_type = string, field_value = [{ rule_type = NOT_NULL }] }]", False),
        ("field_rules = [{ field_name = id, field_value = [{ rule_type = MAX, rule_value = 2 }] }]", True),
        ("table-names = [crm.people, crm.other]", False),
        ("catalog_table_rule { column_rule = [{ name = id, type = int }, { name = name, type = int }] }", False),
    ],
)
def test_assert_fails_the_job_on_a_breach(agent, rule, holds):
    done = agent(fake_job(PEOPLE, f"Assert {{ rules {{ {rule} }} }}")).command("run", status=0 if holds else 1)
    assert holds or "breaks an Assert rule" in done.stderr


def test_union_takes_the_name_of_its_first_input(agent):
    sources = "".join(f"FakeSource {{ plugin_output = {name}, schema {{ fields {{ n = int }} }} }}\n" for name in "ab")
    output = agent(f"source {{ {sources} }}\nsink {{ Console {{ plugin_input = [b, a] }} }}").command("run").stdout
    assert output.count("tableId=b ") == 10


@pytest.mark.parametrize("source", ["postgres", "mariadb"])
def test_renamed_key_and_crossed_filter_leave_no_stale_row(mirror, source):
    m = mirror(source, "sqlite")
    m.configure(
        source_options="plugin_output = raw",
        transform="""
        JsonPath { plugin_input = raw, plugin_output = picked, row_error_handle_way = SKIP
          columns = [{ src_field = doc, path = "$.n", dest_field = n, dest_type = int }] }
        FieldRename { plugin_input = picked, plugin_output = named, prefix = x_ }""",
        sink_options="plugin_input = named",
    )
    m.source.sql("CREATE TABLE t (id int PRIMARY KEY, doc text)", """INSERT INTO t VALUES (1, '{"n":1}'), (2, '{}')""")
    m.once()
    m.source.sql(
        "UPDATE t SET doc = '{}' WHERE id = 1",
        """UPDATE t SET doc = '{"n":2}' WHERE id = 2""",
        "ALTER TABLE t ADD COLUMN more int",
        "UPDATE t SET id = 3, more = 9 WHERE id = 2",
    )
    m.once()
    assert m.target_sql("SELECT x_id, x_n, x_more FROM t") == [(3, 2, 9)]
