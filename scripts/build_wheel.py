"""Packs a built tokenpace and its libraries as a wheel: build_wheel BUILD_FOLDER OUTPUT_FOLDER.

The wheel's data folder is an installation prefix, so an installer puts the program itself in bin/,
with no Python in front of it, and its RPATH holds both inside the wheel and after installing.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from scripts.harness import ROOT

COMPILED_IN = ["CLI11", "protozero"]
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def only(folder: Path) -> Path:
    [entry] = folder.iterdir()
    return entry


def cmake_value(build: Path, name: str) -> str:
    [value] = re.findall(rf"^{name}:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return str(value)


def libraries_of(program: Path) -> list[Path]:
    return [Path(path).resolve() for path in re.findall(r"=> (/.+) \(0x", output("ldd", program))]


def licence_files(library: Path) -> dict[str, Path]:
    """Its package's copyright file, and the full texts that this refers to."""
    # By name alone, since dpkg may know it under /lib or /usr/lib.
    owners = output("dpkg-query", "--search", f"*/{library.parent.name}/{library.name}")
    package = owners.split(":")[0]
    notice = Path("/usr/share/doc") / package / "copyright"
    texts = map(Path, COMMON_LICENCE.findall(notice.read_text()))
    return {f"{package}.copyright": notice} | {text.name: text for text in texts if text.exists()}


def bundled_licences(program: Path, bundled: Path) -> dict[str, Path]:
    # auditwheel puts a hash before the first dot of a name, as in libssl-1a2b3c4d.so.3.
    originals = {library.name: library for library in libraries_of(program)}
    files: dict[str, Path] = {}
    for copy in bundled.iterdir():
        files |= licence_files(originals[re.sub(r"-[0-9a-f]{8}(?=\.)", "", copy.name)])
    return files


def write_metadata(info: Path, version: str, summary: str) -> None:
    platform = sysconfig.get_platform().replace("-", "_")
    info.mkdir()
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: tokenpace\nRoot-Is-Purelib: false\n"
        f"Tag: py3-none-{platform}\n"
    )
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.4\nName: tokenpace\nVersion: {version}\nSummary: {summary}\n"
    )


def add_licences(info: Path, files: dict[str, Path]) -> None:
    (info / "licenses").mkdir()
    with (info / "METADATA").open("a") as metadata:
        for name, source in sorted(files.items()):
            shutil.copyfile(source, info / "licenses" / name)
            metadata.write(f"License-File: {name}\n")


def build_wheel(build: Path, destination: Path, scratch: Path) -> None:
    version = cmake_value(build, "CMAKE_PROJECT_VERSION")
    name = f"tokenpace-{version}"
    prefix, info = f"{name}.data/data", f"{name}.dist-info"
    staged, plain, repaired = (scratch / step for step in ("staged", "plain", "repaired"))

    output("cmake", "--install", build, "--strip", "--prefix", staged / prefix)
    write_metadata(staged / info, version, cmake_value(build, "CMAKE_PROJECT_DESCRIPTION"))
    plain.mkdir()
    output("wheel", "pack", staged, "--dest-dir", plain)

    # auditwheel copies in what manylinux does not promise, and takes the tag from the symbols used.
    libraries = f"{prefix}/lib"
    suffix = libraries.removeprefix("tokenpace")
    output("auditwheel", "repair", f"--lib-sdir={suffix}", "--wheel-dir", repaired, only(plain))

    output("wheel", "unpack", only(repaired), "--dest", scratch)
    unpacked = scratch / name
    notices = staged / prefix / "share" / "doc" / "tokenpace"
    ours = {"LICENSE": ROOT / "LICENSE"}
    ours |= {f"{name}.copyright": notices / f"copyright.{name}" for name in COMPILED_IN}
    add_licences(
        unpacked / info, ours | bundled_licences(build / "tokenpace", unpacked / libraries)
    )
    output("wheel", "pack", unpacked, "--dest-dir", destination)


def main() -> None:
    build, destination = map(Path, sys.argv[1:])
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        build_wheel(build, destination, Path(scratch))


if __name__ == "__main__":
    main()
