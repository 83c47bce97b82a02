"""Stores and files behind small servers that fail in every way."""

import pickle
import shutil
import ssl
import subprocess
import sys
import time
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import KEY, SECRET, Reply, Web, free_port, options_for
from support import run_python

import newchunk

CSV = b"n,word\n" + b"".join(b"%d,w%d\n" % (n, n % 7) for n in range(5000))


@pytest.fixture
def web(large_path, no_cloud):
    content = large_path.read_bytes()
    with Web({"/t.nck": content, "/bucket/t.nck": content, "/t.csv": CSV}) as web:
        yield web


def unavailable(reply):
    reply.send(503)


def silent(reply):
    time.sleep(2)


def hung_up(reply):
    reply.close_connection = True


def cut(reply):
    reply.serve(is_cut=True)


def whole_message(raised):
    return "".join(traceback.format_exception(raised.type, raised.value, None)) + repr(raised.value)


@pytest.mark.parametrize("has_etags", [True, False])
@pytest.mark.parametrize("fault", [unavailable, silent, hung_up, cut])
def test_a_passing_fault_is_retried(web, plain, path, fault, has_etags):
    options, web.has_etags, web.faults = {"timeout": "500ms"}, has_etags, [fault, fault]
    assert newchunk.open(f"{web.url}/t.nck", storage_options=options).to_arrow(["id"])["id"] == plain["id"]
    assert not web.faults
    web.faults = [Reply.serve, fault]
    newchunk.write(f"{web.url}/t.csv", path, storage_options=options)
    assert not web.faults and newchunk.open(path).to_arrow()["n"].to_pylist() == list(range(5000))


@pytest.mark.parametrize(
    ("fault", "kind", "words", "requests"),
    [
        (unavailable, OSError, "503 Service Unavailable", 3),
        (silent, TimeoutError, "did not answer in time", 3),
        (hung_up, ConnectionError, "the connection failed", 3),
        (cut, ConnectionError, "the connection failed", 9),
    ],
)
def test_a_lasting_fault_ends_after_so_many_retries(web, path, fault, kind, words, requests):
    web.faults = [fault] * 100
    with pytest.raises(kind, match=f"{web.url}/t.csv: .*{words}"):
        newchunk.write(f"{web.url}/t.csv", path, storage_options={"timeout": "500ms", "max_retries": 2})
    assert len(web.requests) == requests and not path.exists()


def test_a_server_without_ranges_is_named_as_that(web, path):
    web.has_ranges = False
    with pytest.raises(OSError, match="does not serve ranges"):
        newchunk.open(f"{web.url}/t.nck")
    with pytest.raises(OSError, match="does not serve ranges"):
        newchunk.write(f"{web.url}/t.csv", path)


def test_what_is_absent_or_out_of_reach_is_named_as_that(web, path):
    with pytest.raises(FileNotFoundError, match=f"{web.url}/other.nck: no such object"):
        newchunk.open(f"{web.url}/other.nck")
    with pytest.raises(FileNotFoundError, match="no such object"):
        newchunk.write(f"{web.url}/other.csv", path)
    for content in [CSV, b""]:
        web.files["/other.nck"] = content
        with pytest.raises(newchunk.NotAStoreError):
            newchunk.open(f"{web.url}/other.nck")
    with pytest.raises(OSError, match="cannot reach the server"):
        newchunk.open(f"http://127.0.0.1:{free_port()}/t.nck", storage_options={"max_retries": 0})


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_process_that_may_open_no_more_files_is_told_so_and_can_go_on(web):
    code = """
        import resource, sys
        import newchunk

        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        for limit in range(32):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))
            try:
                print(len(newchunk.open(sys.argv[1], storage_options={"max_retries": 0})) > 0)
            except (OSError, ValueError) as error:
                print(error)
    """
    outcomes = run_python(code, f"{web.url}/t.nck").splitlines()
    assert any("Too many open files" in outcome for outcome in outcomes) and outcomes[-1] == "True"


def test_a_web_server_is_only_read(web):
    with pytest.raises(newchunk.ReadOnlyError):
        newchunk.open(f"{web.url}/t.nck").set("id", 0, 5)
    with pytest.raises((newchunk.ReadOnlyError, newchunk.UnsupportedError)):
        newchunk.write({"n": [1]}, f"{web.url}/new.nck")


@pytest.mark.parametrize("has_conditions", [True, False])
def test_a_file_that_is_replaced_during_an_import_is_an_error(web, path, has_conditions):
    def replace_first(reply):
        web.files["/t.csv"] = CSV.replace(b"w3", b"w9")
        reply.serve()

    web.has_conditions, web.faults = has_conditions, [Reply.serve, replace_first]
    with pytest.raises(OSError, match="replaced"):
        newchunk.write(f"{web.url}/t.csv", path)
    assert not path.exists()


def test_a_failure_in_the_middle_of_a_parquet_file_is_not_called_damage(web, plain, path):
    pq.write_table(plain, sink := pa.BufferOutputStream())
    web.files["/t.parquet"] = sink.getvalue().to_pybytes()
    newchunk.write(f"{web.url}/t.parquet", path)
    for served in [1, len(web.requests) - 1]:
        web.faults = [Reply.serve] * served + [unavailable] * 100
        with pytest.raises(OSError, match=r"t\.parquet: .*503"):
            newchunk.write(f"{web.url}/t.parquet", path, overwrite=True, storage_options={"max_retries": 0})


def test_no_message_repeats_a_key_that_the_server_does(web):
    options = options_for(web.port) | {"aws_session_token": "dummytoken", "max_retries": 0}
    for status, kind in [(403, PermissionError), (400, OSError), (500, OSError)]:

        def quoting(reply, status=status):
            reply.send(status, f"<Error><Code>Refused</Code>{reply.headers}{SECRET}</Error>".encode())

        web.faults = [quoting] * 9
        with pytest.raises(kind, match=f"s3://bucket/t.nck: .*{status}.*Refused") as raised:
            newchunk.open("s3://bucket/t.nck", storage_options=options)
        assert not any(secret in whole_message(raised) for secret in [KEY, SECRET, "dummytoken"])


def test_the_signature_of_a_url_is_sent_but_never_shown(web, plain, path, capfd):
    table = newchunk.open(f"{web.url}/t.nck?signature=hush")
    assert pickle.loads(pickle.dumps(table)).take([70_000]) == plain.take([70_000])
    assert table.path == f"{web.url}/t.nck" and "hush" not in repr(table) + table._repr_html_() + repr(table.tensors)
    newchunk.write(f"{web.url}/t.csv?signature=hush", path)
    assert b"hush" not in path.read_bytes()
    for name in ["t.nck", "t.csv", "absent.nck"]:
        url = f"{web.url}/{name}?signature=hush"
        for arguments in [["info", url], ["info", url, "--json"], ["verify", url], ["import", url, f"{path}.2", "-f"]]:
            newchunk._native.run_command(["newchunk", *arguments])
    printed = "".join(capfd.readouterr())
    assert f"{web.url}/t.nck is sound" in printed and "hush" not in printed
    assert all(request.endswith("?signature=hush") for request in web.requests)


@pytest.mark.parametrize(
    ("url", "change", "words"),
    [
        ("s3://bucket/t.nck", {"aws_regoin": "x"}, 'no storage option "aws_regoin"'),
        ("s3://bucket/t.nck", {"aws_allow_http": None}, "set allow_http"),
        ("s3://bucket/t.nck", {"aws_allow_http": False}, "set allow_http"),
        ("s3://bucket/t.nck", {"aws_endpoint": "127.0.0.1:1"}, "must be like"),
        ("s3://bucket/t.nck", {"aws_session_token": f"{SECRET}\n"}, "line break"),
        ("s3://bucket/t.nck", {"aws_secret_access_key": None}, "Missing SecretAccessKey"),
        ("s3://bucket/t.nck", {"timeout": "soon"}, "soon"),
        ("s3://bucket/t.nck", {"max_retries": -1}, "whole number"),
        (f"s3://{KEY}:{SECRET}/x@bucket/t.nck", {}, "^s3://bucket/t.nck: .*password"),
        (f"s3://bucket/t.nck?key={SECRET}", {}, "cannot hold a `?`"),
        ("s3:///t.nck", {}, "names no bucket"),
        ("s3://bucket/a//t.nck", {}, "is empty"),
    ],
)
def test_a_wrong_url_or_option_is_refused_before_any_request(web, url, change, words):
    with pytest.raises(ValueError, match=words) as raised:
        newchunk.open(url, storage_options=options_for(web.port) | change)
    assert SECRET not in whole_message(raised) and not web.requests


def test_options_win_over_the_environment(web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{web.url}/elsewhere")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "stale")
    seen = []
    web.faults = [lambda reply: (seen.append(str(reply.headers)), reply.serve())]
    table = newchunk.open("s3://bucket/t.nck", storage_options=options_for(web.port))
    assert KEY in seen[0] and "stale" not in seen[0] and SECRET not in repr(vars(table))


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_https_checks_the_certificate(table, tmp_path, no_cloud, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    request += " -addext basicConstraints=critical,CA:false"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with open(table.path, "rb") as file, Web({"/t.nck": file.read()}, tls) as web:
        with pytest.raises(OSError, match="certificate"):
            newchunk.open(f"{web.url}/t.nck", storage_options={"max_retries": 0})
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert run_python("import newchunk, sys; print(len(newchunk.open(sys.argv[1])))", f"{web.url}/t.nck") == "4\n"
