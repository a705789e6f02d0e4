"""The ways to adopt rowcl that need Go, or build it anew."""

import os
import shutil

from helpers import ROOT, without_opencl

# Unoptimised Rust keeps the builds short.
QUICKLY = "CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off"
QUICKLY += f" ROWCL_OBJECT_CACHE={ROOT}/target/objects"


def hidden(folder):
    return f"LD_LIBRARY_PATH={without_opencl(folder)['LD_LIBRARY_PATH']}"


def test_go_vendors_the_static_library_and_needs_no_opencl(shell, prefix, tmp_path):
    shutil.copytree(ROOT / "examples/go", tmp_path, dirs_exist_ok=True)
    shell(f"mkdir rowcl && cp {prefix}/lib/librowcl.a {prefix}/include/rowcl.h rowcl")
    go = f"CGO_ENABLED=1 CC=cc {os.environ['TOOLS']}/go/bin/go"
    rows, error = shell(f"{go} vet && {hidden(tmp_path)} {go} run .").splitlines()
    assert rows == "[5 6 1 2] <nil>"
    assert "index[1]" in error


def run_rust_example(shell, folder, example, source):
    shutil.copytree(example, folder, dirs_exist_ok=True, copy_function=shutil.copy)
    manifest = folder / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace('path = "../.."', source))
    printed = shell(f"{QUICKLY} CARGO_TARGET_DIR={ROOT}/target/dependents cargo run --quiet")
    rows, error, order = printed.splitlines()
    assert rows == "Ok([3.0, 1.0])"
    assert "index[1] is 7" in error
    assert order == "[1, 2, 4, 0, 3]"


def test_released_rust_programs_build_by_path_and_the_example_by_git_url_too(shell, tmp_path):
    released = sorted(ROOT.glob("tests/consumers/frozen/*/rust"))
    assert released
    for example in ROOT / "examples/rust", *released:
        run_rust_example(shell, tmp_path, example, f'path = "{ROOT}"')
    run_rust_example(shell, tmp_path, ROOT / "examples/rust", f'git = "file://{ROOT}"')


def test_cmake_builds_it_inside_another_project(shell, tmp_path):
    for way in (f"-DFETCH_FROM={ROOT}", f"-DFETCH_FROM= -DVENDORED_IN={ROOT}"):
        shell(f"cmake -S {ROOT}/tests/consumers -B . {way} && {QUICKLY} cmake --build .")
        shell(f"export {hidden(tmp_path)} && ./shared && ./static")
        assert f"{tmp_path}/_deps/rowcl-build" in shell("ldd shared && rm shared static")
