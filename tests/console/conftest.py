import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
from playwright.sync_api import sync_playwright
from pydantic import SecretStr

from jurystream.console.database import Database
from jurystream.settings import Settings
from tests.console.feed import Feed

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def postgresql():
    """The folder of a server's socket. It listens on no port."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "these tests need PostgreSQL: on Debian, install postgresql"
    programs, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="jurystream-") as folder:
        if user:  # it refuses to run as root
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=console", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "-o", f"-k {folder} -h '' -c fsync=off")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def on_each_database(request, tmp_path):
    settings = Settings(data_dir=tmp_path, audit_share=0)
    if request.param == "sqlite":
        return settings
    folder, name = request.getfixturevalue("postgresql"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(host=folder, user="console", dbname="postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return settings.but(database=SecretStr(f"postgresql://console@/{name}?host={folder}"))


@pytest.fixture
def feed(on_each_database):
    with Database(on_each_database) as database:
        yield Feed(database, on_each_database)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need Chromium: on Debian, install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
