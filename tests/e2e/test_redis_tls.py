"""rediss://, which needs a hiredis with TLS."""

import subprocess

import pytest
from harness.jobs import fake_job
from harness.servers import free_port


@pytest.fixture(scope="module")
def tls_redis(lab, tmp_path_factory):
    """A server that wants a client's certificate, the folder of the certificates, and the port with TLS."""
    folder, port = tmp_path_factory.mktemp("certificates"), free_port()
    for name in "localhost", "client":
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}".split()
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(["openssl", *request, *files], cwd=folder, check=True, capture_output=True)
    options = ["--tls-port", str(port), "--tls-ca-cert-file", f"{folder}/client.crt"]
    options += ["--tls-cert-file", f"{folder}/localhost.crt", "--tls-key-file", f"{folder}/localhost.key"]
    server = lab.server("redis", "tls", options)
    server.client.hset("st-agent:shop:offsets", "source.position", "binlog.000042:1337")
    yield server, folder, port
    lab.discard(server)


@pytest.fixture
def offsets(agent, tls_redis):
    _, folder, tls_port = tls_redis
    job = agent(fake_job("schema { fields { id = int } }", "Console {}"))

    def read(host="localhost", port=tls_port, ca="localhost.crt", status=1):
        files = f"cert={folder}/client.crt&key={folder}/client.key" + f"&cacert={folder}/{ca}" * bool(ca)
        return job.call("offsets", "--state", f"rediss://{host}:{port}/0?{files}", status=status)

    return read


def test_asking_for_tls_never_falls_back(offsets, tls_redis):
    assert offsets(port=tls_redis[0].port).stdout == ""


def test_server_is_checked_by_its_ca_and_its_name(offsets):
    if "hiredis that has no TLS" in offsets(status=None).stderr:
        pytest.skip("this hiredis has no TLS")
    assert "binlog.000042:1337" in offsets(status=0).stdout
    assert "certificate is refused" in offsets(ca="client.crt").stderr
    assert "certificate is refused" in offsets(ca="").stderr
    assert "mismatch" in offsets(host="127.0.0.1").stderr
    assert "cacert" in offsets(ca="missing.crt").stderr
