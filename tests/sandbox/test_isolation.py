import shlex
import socket
import sys
from dataclasses import replace

import pytest

from stretto.sandbox import Limits
from stretto.sandbox.environment import network_settings, scoped_registries


def python(code):
    return shlex.join([sys.executable, "-c", code])


@pytest.fixture
def connect():
    """A command that connects to a server outside the sandbox."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield python(f"import socket; socket.create_connection({server.getsockname()})")


async def test_only_a_command_given_the_network_reaches_a_server(sandbox, folder, connect):
    assert "ConnectionRefusedError" in (await sandbox.run(connect, folder)).output
    assert (await sandbox.run(connect, folder, network=True)).ok


async def test_a_command_can_serve_itself_on_localhost(sandbox, folder):
    code = (
        "import socket; server = socket.create_server(('localhost', 0));"
        "socket.create_connection(('localhost', server.getsockname()[1]))"
    )
    assert (await sandbox.run(python(code), folder)).ok


@pytest.mark.parametrize("network", [False, True])
async def test_no_key_is_in_a_file_or_a_process(sandbox, folder, home, network):
    command = f"env; cat {home}/key ~/key /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    ran = await sandbox.run(command, folder, network=network)
    assert "--unshare-all" in ran.output
    assert "fake-key" not in ran.output


async def test_home_and_tmp_are_writable_and_start_empty_each_time(sandbox, folder):
    assert (await sandbox.run("touch ~/left $TMPDIR/left", folder)).ok
    assert (await sandbox.run("ls -A ~; test ! -e /tmp/left", folder)).output == ""


async def test_tmp_holds_no_more_than_the_memory_limit(sandbox, folder):
    command = "head -c 40000000 /dev/zero > /tmp/big"
    ran = await sandbox.run(command, folder, limits=Limits(memory_mb=30), env={"LC_ALL": "C"})
    assert "No space left" in ran.output


async def test_only_the_writable_folders_can_be_changed(sandbox, folder, tmp_path):
    out, given, other = (tmp_path / name for name in ("out", "given", "other"))
    for path in (out, given, other):
        path.mkdir()
        (path / "name").write_text(f"<{path.name}>")
    command = f"for d in . {out} {given} {other}; do cat $d/name; touch $d/new; done"
    ran = await sandbox.run(command, folder, writable=[out], readable=[given])
    assert {path.parent for path in tmp_path.glob("*/new")} == {folder, out}
    assert "<given>" in ran.output
    assert "<other>" not in ran.output


async def test_the_system_is_read_only_and_no_capability_is_left(sandbox, folder):
    command = (
        "for p in / /usr /etc /dev /proc/sys/kernel/core_pattern; do test -w $p && echo $p; done;"
        "test -e /etc/shadow && echo shadow; grep CapEff /proc/self/status"
    )
    assert (await sandbox.run(command, folder)).output.split() == ["CapEff:", "0" * 16]


async def test_a_folder_reached_by_a_link_is_at_both_paths(sandbox, folder, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(folder)
    ran = await sandbox.run(f"touch {link}/a && ls {folder}", link)
    assert ran.output == "a\n"


async def test_a_virtual_environment_made_inside_works_in_the_next_command(sandbox, folder):
    assert (await sandbox.run(f"{sys.executable} -m venv --without-pip env", folder)).ok
    command = "python -c 'import sys; print(sys.prefix)'"
    ran = await sandbox.run(command, folder, first_on_path=[folder / "env/bin"])
    assert ran.output == f"{folder}/env\n"


async def test_an_exposed_toolchain_works_without_its_token(sandbox, folder, home, monkeypatch):
    cargo = home / ".cargo"
    (cargo / "bin").mkdir(parents=True)
    (cargo / "credentials.toml").write_text("fake-key")
    (cargo / "bin/tool").write_text(
        "#!/bin/sh\necho $CARGO_HOME $JAVA_HOME; cat $CARGO_HOME/credentials.toml"
    )
    (cargo / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", str(cargo / "bin"), prepend=":")
    monkeypatch.setenv("CARGO_HOME", str(cargo))
    monkeypatch.setenv("JAVA_HOME", str(home))
    assert (await sandbox.run("tool", folder)).code == 127
    ran = await replace(sandbox, expose=("~/.cargo",)).run("tool", folder)
    assert ran.output == f"{cargo}\n"


async def test_set_up_gets_index_settings_but_no_password(sandbox, folder, home, monkeypatch):
    wheels = home / "wheels"
    wheels.mkdir()
    (wheels / "one.whl").touch()
    (home / ".pip").mkdir()
    (home / ".pip/pip.conf").write_text("[global]\ntrusted-host = from-pip.test\n")
    (home / ".npmrc").write_text("registry=http://from-npm.test/\n_authToken=fake-key\n")
    for name in ("PIP_TRUSTED_HOST", "PIP_CONFIG_FILE", "npm_config_registry"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("PIP_FIND_LINKS", f"{wheels} {home}")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://fake-key@a.test/ http://open.test/")
    monkeypatch.setenv("https_proxy", "me:fake-key@proxy.test:3128")
    command = f"env; ls {wheels}; cat {home}/key"
    online = (await sandbox.run(command, folder, network=True)).output
    offline = (await sandbox.run(command, folder)).output
    assert "fake-key" not in online
    for setting in ("one.whl", "open.test", "from-pip.test", "from-npm.test"):
        assert setting in online
        assert setting not in offline


def test_uv_go_and_a_scope_get_the_users_settings_but_no_password(home, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "GOPROXY", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    for name, text in {
        ".config/uv/uv.toml": '[[index]]\nurl = "http://uv.test/"\ndefault = true\n',
        ".config/go/env": "GOPROXY=http://me:hush@go.test\n",
        ".npmrc": "@a:registry=http://a.test/\n@b:registry=http://hush@b.test/\n_auth=hush\n",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)

    settings, scopes = network_settings(), scoped_registries()

    assert (settings["UV_DEFAULT_INDEX"], settings["GOPROXY"]) == ("http://uv.test/", "off")
    assert "@a:registry=http://a.test/\n@b:registry=" in scopes
    assert "hush" not in f"{settings}{scopes}"


async def test_set_up_sees_the_packages_of_an_index_on_disk(sandbox, folder, home, monkeypatch):
    for name in ("simple", "packages", "private"):
        (home / "mirror" / name).mkdir(parents=True)
    monkeypatch.setenv("PIP_INDEX_URL", (home / "mirror/simple").as_uri())
    ran = await sandbox.run(f"ls {home}/mirror", folder, network=True)
    assert ran.output.split() == ["packages", "simple"]


async def test_an_index_that_needs_a_login_is_not_replaced_by_the_public_one(
    sandbox, folder, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:hush@localhost/simple")

    ran = await sandbox.run("env", folder, network=True)

    assert "PIP_NO_INDEX=1" in ran.output and "hush" not in ran.output
