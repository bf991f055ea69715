"""Uses Plait in each way that it is shipped, from a folder outside the checkout.

Usage: packaging_test.py installed|fetched|deb|c|pip|pip_git BUILD_FOLDER VERSION
"""
import contextlib
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
SKIPPED = 77
BROKER_PACKAGES = ["SQLite3", "tomlplusplus", "spdlog", "simdjson", "prometheus-cpp", "boost_json",
                   "boost_program_options"]
BROKER_HEADERS = r"/(sqlite3\.h|toml\+\+/|spdlog/|include/(simdjson|csv|utf8proc)\.h|prometheus/" \
                 r"|boost/(json|program_options))"
SDK_BUILD_PACKAGES = ["Boost", "Flatbuffers", "fmt"]
SDK_LIBRARIES = {"libssl", "libcrypto", "libstdc++", "libm", "libgcc_s", "libc", "libplugin"}


def expect(condition, complaint):
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def run(*words, status=0, **options):
    done = subprocess.run([str(word) for word in words], text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=500, **options)
    expect(done.returncode == status, f"{done.args} ended with {done.returncode}\n{done.stdout}")
    return done.stdout


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def executable(build):
    return os.environ.get("PLAIT_EXECUTABLE", build / "plait")


@contextlib.contextmanager
def broker(plait):
    """Yields the address of a running broker."""
    Path("broker.toml").write_text('[listen]\nnative = "127.0.0.1:0"\n')
    log = Path("broker.log")
    with log.open("w") as sink:
        process = subprocess.Popen([plait, "broker", "--config", "broker.toml"], stderr=sink)
    try:
        deadline = time.monotonic() + 30
        while not (address := re.search(r"(127\.0\.0\.1:[1-9]\d*)\D", log.read_text())):
            expect(process.poll() is None and time.monotonic() < deadline, log.read_text())
            time.sleep(0.02)
        yield address[1]
    finally:
        process.kill()
        process.wait()


def configure_consumer(without, *options, status=0):
    """Configures the application in ./build, as if those packages were not on the machine."""
    shutil.copytree(Path(__file__).with_name("consumer"), "consumer", dirs_exist_ok=True)
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in without]
    return run("cmake", "-S", "consumer", "-B", "build", "-G", "Ninja", *hidden, *options,
               status=status, env={**os.environ, "PKG_CONFIG_LIBDIR": os.devnull})


def try_consumer(plait):
    run("cmake", "--build", "build", "--parallel", len(os.sched_getaffinity(0)))
    with broker(plait) as address:
        for program in "build/program", "build/plugin_host":
            output = run(program, address)
            expect(output == 'flights/zürich {"altitude": 2900}\nbad filter\nbad topic\n', output)
            loaded = set(re.findall(r"(lib[^\s./]+)\.so\S* =>", run("ldd", program)))
            expect("libssl" in loaded and loaded <= SDK_LIBRARIES, f"{program} loads {loaded}")


def follow_links(manual):
    links = [(page, target) for page in manual.rglob("*.md")
             for target in re.findall(r"\]\(([^)#:\s]+)[)#]", page.read_text())]
    expect(links, "the manual has no links")
    for page, target in links:
        expect((page.parent / target).exists(), f"{page.name} links to a missing {target}")


def expect_generated(prefix, man_page, zsh_script):
    """The man page and the completion scripts are what the installed program prints."""
    for name, command in {man_page: "man", zsh_script: "completion zsh",
                          "bash-completion/completions/plait": "completion bash",
                          "fish/vendor_completions.d/plait.fish": "completion fish"}.items():
        with (gzip.open if name.endswith(".gz") else open)(prefix / "share" / name, "rt") as file:
            expect(file.read() == run(prefix / "bin/plait", *command.split()), f"{name} is stale")


def installed(build, version):
    run("cmake", "--install", build, "--prefix", "first")
    # Nothing may depend on where it was installed.
    prefix = Path("first").rename("moved").resolve()
    for file in prefix.rglob("*.cmake"):
        text = file.read_text()
        expect(str(SOURCE) not in text and str(build) not in text, f"{file} names the checkout")

    plait = prefix / "bin/plait"
    expect(run(plait, "--version").split() == ["plait", version], "the version is another")
    manual = prefix / "share/doc/plait"
    run(plait, "broker", "--check", "--config", manual / "config/examples/tokyo.toml")
    follow_links(manual)
    expect_generated(prefix, "man/man1/plait.1", "zsh/site-functions/_plait")

    without = BROKER_PACKAGES + SDK_BUILD_PACKAGES
    search = f"-DCMAKE_PREFIX_PATH={prefix}"
    refusal = configure_consumer(without, search, "-DWANTED_VERSION=0.0", status=1)
    expect(f"version: {version}" in refusal, refusal)
    configure_consumer(without, search, f"-DWANTED_VERSION={version}")
    try_consumer(plait)

    output = run(plait, "demo")
    expect("Nothing was lost." in output, output)


def make_repository(build):
    """Commits a copy of the checkout as it is now."""
    def unshipped(folder, names):
        if Path(folder) != SOURCE:
            return []
        return [name for name in names
                if name.startswith(".") or name == "build" or SOURCE / name == build]

    repository = Path("repository").resolve()
    shutil.copytree(SOURCE, repository, ignore=unshipped, symlinks=True)
    # Under a hook these would point git at the checkout.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--message=Plait")
    return repository


def fetched(build, _version):
    repository = make_repository(build)
    configure_consumer(BROKER_PACKAGES, f"-DPLAIT_URL={repository.as_uri()}",
                       "-DCMAKE_CXX_FLAGS=-O0", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
                       "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=24")
    expect("CSV_LIBRARY" not in Path("build/CMakeCache.txt").read_text(), "it looked for libcsv")
    try_consumer(build / "plait")

    headers = run("ninja", "-C", "build", "-t", "deps")
    expect("/openssl/ssl.h" in headers, "the build has no record of its headers")
    unwanted = re.search(f".*{BROKER_HEADERS}.*", headers)
    expect(not unwanted, f"the build read {unwanted and unwanted[0]}")

    commands = json.loads(Path("build/compile_commands.json").read_text())
    flags = {word for entry in commands for word in entry["command"].split()
             if word.startswith(("-W", "-D", "-f", "-std"))}
    expect(flags == {"-Dplugin_EXPORTS", "-fPIC", "-std=gnu++20"}, f"the application got {flags}")

    run("cmake", "--install", "build", "--prefix", "prefix")
    files = files_below(Path("prefix"))
    expect(files == {"bin/program"}, f"the application installs {files}")


def c(build, version):
    run("cmake", "--install", build, "--component", "sdk", "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    [description] = prefix.rglob("plait.pc")
    libraries = description.parents[1]
    os.environ.update(PKG_CONFIG_LIBDIR=str(description.parent), LD_LIBRARY_PATH=str(libraries))
    expect(run("pkg-config", "--modversion", "plait").strip() == version, "the version is another")

    library = libraries / "libplait.so"
    soname = "libplait.so." + version.rpartition(".")[0]
    expect(f"soname: [{soname}]" in run("readelf", "--dynamic", library), f"it is no {soname}")
    exported = set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())
    header = (prefix / "include/plait.h").read_text()
    declared = set(re.findall(r"^(?!static|typedef)\w.* (plait_\w+)\(", header, re.M))
    expect(exported == declared, f"exported or declared alone: {exported ^ declared}")

    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "plait"))
    for source in SOURCE / "client/examples/round_trip.c", SOURCE / "tests/c/interface.c":
        run("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", source, *flags, "-o",
            source.stem)
    with broker(executable(build)) as address:
        output = run("./round_trip", address)
        expect(output == 'flights/uk {"altitude": 2900}\n', output)
        run("./interface", address)
    output = run("./round_trip", "no port", status=1)
    expect("no port" in output and output.count("\n") == 1, output)


def pip_install(source, status=0, **options):
    """Into a new environment, with no index: the build's tools are Debian's wheels."""
    if not Path("venv").exists():
        run("/usr/bin/python3", "-m", "venv", "venv")
    return run(Path("venv/bin/pip").resolve(), "--isolated", "install", "--no-index",
               "--no-cache-dir", "--find-links", "/usr/share/python-wheels", source, status=status,
               **options)


def try_package(build, version):
    [wheel] = Path("venv").glob(f"lib/*/site-packages/plait-{version}.dist-info/WHEEL")
    expect("Tag: cp310-abi3-" in wheel.read_text(), wheel.read_text())
    package = wheel.parents[1] / "plait"
    expect({"py.typed", "_native.pyi"} <= files_below(package), "the types are missing")
    loaded = set(re.findall(r"(lib[^\s./]+)\.so\S* =>", run("ldd", package / "_native.abi3.so")))
    expect("libssl" in loaded and loaded <= SDK_LIBRARIES, f"the extension loads {loaded}")
    with broker(executable(build)) as address:
        output = run("venv/bin/python", "-I", SOURCE / "client/examples/round_trip.py", address)
    expect(output == "flights/uk {'altitude': 2900}\n", output)


def pip(build, version):
    repository = make_repository(build)
    before = set(repository.rglob("*"))
    refusal = pip_install(".", status=1, cwd=repository, env={**os.environ, "PATH": os.devnull})
    expect("cmake" in refusal and "libflatbuffers-dev" in refusal, refusal)
    pip_install(".", cwd=repository)
    litter = set(repository.rglob("*")) - before
    expect(not litter, f"pip left {litter}")
    shutil.rmtree(repository)
    try_package(build, version)


def pip_git(build, version):
    pip_install("git+" + make_repository(build).as_uri())
    try_package(build, version)


def deb(build, version):
    """Looks into the packages. tests/deployment installs, upgrades and removes one."""
    if not shutil.which("dpkg-shlibdeps"):
        print("skipped: it needs dpkg-dev")
        sys.exit(SKIPPED)
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", Path.cwd(), umask=0o077)
    [server] = Path().glob(f"plait_{version}_*.deb")
    [sdk] = Path().glob(f"libplait-dev_{version}_*.deb")
    for package in server, sdk:
        for line in run("dpkg-deb", "--contents", package).splitlines():
            expect(re.match(r"([d-]rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root ", line), line)

    depends = run("dpkg-deb", "--field", server, "Depends")
    for name in "adduser", "libssl3", "libsqlite3-0":
        expect(name in depends, f"{name} is not among {depends}")

    root = Path("server").resolve()
    run("dpkg-deb", "--raw-extract", server, root)
    unit = "lib/systemd/system/plait.service"
    files = {file for file in files_below(root) if not file.startswith(("usr/share/", "DEBIAN/"))}
    expect(files == {"usr/bin/plait", "etc/plait/plait.toml", unit}, f"plait has {files}")
    expect((root / "DEBIAN/conffiles").read_text() == "/etc/plait/plait.toml\n", "no conffile")
    expect((root / "usr/share/doc/plait/docs/deployment.md").exists(), "the guide is missing")
    expect_generated(root / "usr", "man/man1/plait.1.gz", "zsh/vendor-completions/_plait")

    settings = root / "etc/plait/plait.toml"
    run(root / "usr/bin/plait", "broker", "--check", "--config", settings)
    for address in tomllib.loads(settings.read_text())["listen"].values():
        expect(address.startswith("127.0.0.1:"), f"the default settings listen on {address}")

    # systemd-analyze wants the unit's programs to exist.
    copy = Path("plait.service").resolve()
    copy.write_text((root / unit).read_text().replace("=/usr/bin/", f"={root}/usr/bin/"))
    remarks = run("systemd-analyze", "verify", "--man=no", copy)
    expect("plait" not in remarks, remarks)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", copy)

    run("dpkg-deb", "--extract", sdk, "sdk")
    configure_consumer(BROKER_PACKAGES + SDK_BUILD_PACKAGES,
                       f"-DCMAKE_PREFIX_PATH={Path('sdk/usr').resolve()}")


if __name__ == "__main__":
    cases = installed, fetched, deb, c, pip, pip_git
    [case] = [each for each in cases if each.__name__ == sys.argv[1]]
    build_folder = Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory(prefix="plait-") as scratch, contextlib.chdir(scratch):
        case(build_folder, sys.argv[3])
