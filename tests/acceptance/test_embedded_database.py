"""The embedded database, wherever and however it is started."""

import os
import pwd
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from geo_assets.sql.embedded.cluster import Cluster
from geo_assets.sql.embedded.programs import cache_folder, programs_folder
from geo_assets.sql.embedded.supervisor import IDLE_SECONDS
from tests.support.scenes import RED, flat
from tests.support.services import eventually, has_ended
from tests.support.site import COMMAND, LAYER, Site, command, command_json


def project_in(folder):
    site = Site(folder)
    site.deliver("a.tif", flat(RED), 20, 20)
    return site


def server_of(folder):
    pid = (folder / ".geo-assets/postgres/postmaster.pid").read_text().split()[0]
    return psutil.Process(int(pid))


def wait_for_end(process):
    eventually(lambda: has_ended(process))


@pytest.mark.long
def test_it_runs_while_it_is_held_or_has_a_client_and_then_goes(tmp_path):
    held, used, idle = folders = [tmp_path / name for name in ("held", "used", "idle")]
    for folder in folders:
        folder.mkdir()
    command(held, "db", "start")
    with psycopg.connect(command(used, "db", "url").stdout.strip()) as client:
        command(idle, "db", "migrate")
        wait_for_end(server_of(idle))
        time.sleep(IDLE_SECONDS / 5)
        assert client.execute("SELECT count(*) FROM tile_ledger").fetchone() == (0,)
        server = server_of(used)
    wait_for_end(server)

    server = server_of(held)
    assert command_json(held, "db", "stop") == {"running": False, "was_running": True}
    wait_for_end(server)
    assert command_json(held, "db", "stop")["was_running"] is False


@pytest.mark.long
def test_it_has_a_private_socket_and_no_port(tmp_path):
    with psycopg.connect(command_json(tmp_path, "db", "start")["url"]) as client:
        assert client.execute("SHOW listen_addresses").fetchone() == ("",)
        assert client.execute("SELECT postgis_lib_version()").fetchone()[0].startswith("3.6")
    assert Cluster(tmp_path / ".geo-assets/postgres").socket_folder.stat().st_mode & 0o077 == 0


@pytest.mark.long
def test_it_works_deep_under_a_private_home_with_a_strict_umask(tmp_path):
    home = tmp_path / "home"
    home.mkdir(0o700)
    site = project_in(home.joinpath(*["a long name, with 'quotes' é"] * 40))
    strict = ["sh", "-c", 'umask 077; exec "$@"', "-", *COMMAND]
    cache = str(cache_folder()) if os.geteuid() else ""
    done = command_json(site.folder, "build", program=strict, HOME=home, GEO_ASSETS_CACHE=cache)
    assert done["layers"][LAYER]["tiles"] == 7


@pytest.mark.long
def test_it_works_for_an_ordinary_user(tmp_path):
    """Under root, a user namespace provides one who can still read this Python."""
    site, program, user = project_in(tmp_path / "site"), COMMAND, pwd.getpwnam("daemon").pw_uid
    if not os.geteuid():
        program = ["unshare", f"--map-user={user}", f"--map-group={user}", *COMMAND]
    options = {"program": program, "GEO_ASSETS_CACHE": programs_folder().parents[1]}
    try:
        assert command_json(site.folder, "build", **options)["layers"][LAYER]["tiles"] == 7
    finally:
        command(site.folder, "db", "stop", **options)
        if not os.geteuid():
            os.rmdir(f"/tmp/geo-assets-{user}")  # noqa: PTH106


@pytest.mark.long
def test_two_commands_may_start_at_once(tmp_path):
    project_in(tmp_path / "elsewhere")

    def build(_):
        return command_json(tmp_path, "build", "elsewhere/scenes")["layers"]["scenes"]

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(build, range(2)))
    assert [result["release"] for result in results] == [1, 1]
    assert sorted(result["built"] for result in results) == [0, results[0]["tiles"]]


@pytest.mark.long
def test_it_recovers_from_being_killed_and_a_copy_has_its_own_server(tmp_path):
    site = project_in(tmp_path / "site")
    site.build()
    server = server_of(site.folder)
    processes = [server, *server.children()]
    server.send_signal(signal.SIGKILL)
    for process in processes:
        wait_for_end(process)
    copy = shutil.copytree(site.folder, tmp_path / "copy")

    assert command_json(site.folder, "status")["layers"][LAYER]["release"] == 1
    with site.connect():
        assert command_json(copy, "build")["layers"][LAYER]["built"] == 0
        assert server_of(copy) != server_of(site.folder)


@pytest.mark.long
def test_it_ends_when_its_project_is_deleted(tmp_path):
    command(tmp_path, "db", "start")
    server = server_of(tmp_path)
    shutil.rmtree(tmp_path / ".geo-assets", ignore_errors=True)  # It removes a few files itself.
    wait_for_end(server)
    assert not list(tmp_path.iterdir())
