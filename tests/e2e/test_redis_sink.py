"""The Redis sink: a cache that follows the database, and touches nothing else."""

import json

import pytest
from harness.jobs import redirect


@pytest.fixture
def cache(lab):
    server = lab.server("redis", "cache")
    server.client.flushall()
    server.client.set("t:foreign", "kept")
    return server


def cached(mirror, cache, options):
    job = mirror("postgres", "sqlite")
    redirect(job, f'Redis {{ host = "127.0.0.1", port = {cache.port}, {options} }}')
    job.source.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text, big text)",
        "ALTER TABLE t ALTER big SET STORAGE EXTERNAL",
        "INSERT INTO t SELECT i, 'a\",{', repeat('\\\\\",', 3000) FROM generate_series(1, 4) i",
    )
    return job


CHANGES = ["UPDATE t SET v = 'b' WHERE id = 1", "UPDATE t SET id = 9 WHERE id = 2", "DELETE FROM t WHERE id = 3"]
READERS = {
    'data_type = string, key = "t:${id}"': lambda r: [json.loads(r.get(key)) for key in r.keys("t:[0-9]*")],
    'data_type = hash, key = "t:${id}"': lambda r: [r.hgetall(key) for key in r.keys("t:[0-9]*")],
    "data_type = hash, key = rows, hash_key_field = id": lambda r: map(json.loads, r.hvals("rows")),
    "data_type = list, key = rows": lambda r: map(json.loads, r.lrange("rows", 0, -1)),
    "data_type = set, key = rows": lambda r: map(json.loads, r.smembers("rows")),
    "data_type = zset, key = rows": lambda r: map(json.loads, r.zrange("rows", 0, -1)),
}


@pytest.mark.parametrize("options", READERS)
def test_the_cache_follows_changes_ddl_and_truncate(mirror, cache, options):
    job = cached(mirror, cache, options)
    if "id" not in options:
        job.source.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    steps = [], CHANGES, ["ALTER TABLE t ADD n int DEFAULT 1", "DELETE FROM t WHERE id = 4"], ["TRUNCATE t"]
    for statements in steps:
        for statement in statements:
            job.source.sql(statement)
        job.once()
        found = sorted(tuple(sorted(map(str, row.values()))) for row in READERS[options](cache.client))
        assert found == sorted(tuple(sorted(map(str, row))) for row in job.source.sql("SELECT * FROM t"))
        assert "blocked" not in job.log
    assert cache.client.get("t:foreign") == "kept"


def test_a_second_copy_removes_only_what_the_job_wrote(mirror, cache):
    job = cached(mirror, cache, 'data_type = string, key = "t:${id}"')
    job.once()
    job.source.sql("DELETE FROM t WHERE id > 1")
    job.command("resync", "--all")
    job.once()
    assert sorted(cache.client.keys("t:*")) == ["t:1", "t:foreign"]


def test_a_refused_write_keeps_the_marks_back(mirror, cache):
    job = cached(mirror, cache, 'data_type = list, key = "t:${v}", value_field = id')
    job.once()
    job.source.sql("INSERT INTO t VALUES (7, 'foreign', '')")
    assert "WRONGTYPE" in job.once(status=1).stderr
    cache.client.delete("t:foreign")
    job.once()
    assert cache.client.lrange("t:foreign", 0, -1) == ["7"]
