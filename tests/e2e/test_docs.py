"""Every command and configuration in the docs, the help, deploy/ and examples/ is run or parsed."""

import ast
import contextlib
import json
import re
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import kubernetes_validate
import openai
import pytest
import shown
import yaml
from conftest import Program
from gateways import Gateway, until
from rehearsal import NAMED_TARGETS, RefusedError, Rehearsal, store_runs, write_inputs
from shown import Block

from scripts.harness import BINARY, ROOT, simulator

BLOCKS = shown.all_blocks()
REPOSITORY_PATH = re.compile(r"(\./)?(deploy|examples|scripts|tests|recipes|\.ci)/.*")


def blocks_in(language: str) -> pytest.MarkDecorator:
    found = [block for block in BLOCKS if block.language == language]
    return pytest.mark.parametrize("block", found, ids=[block.place for block in found])


@pytest.fixture(scope="module")
def urls() -> Iterator[list[str]]:
    instant = ["--base-delay", "1ms", "--prefill", "0", "--tpot", "0.05ms"]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(simulator(*instant)) for _ in range(4)]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory: pytest.TempPathFactory, urls: list[str]) -> Path:
    folder = tmp_path_factory.mktemp("docs")
    write_inputs(folder, urls)
    store_runs(Program(folder), urls[0])
    return folder


@pytest.fixture
def stage(tokenpace: Program, prepared: Path, urls: list[str]) -> Iterator[Rehearsal]:
    shutil.copytree(prepared, tokenpace.folder, dirs_exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as trap:
        yield Rehearsal(tokenpace, urls, trap)
        assert not select.select([trap], [], [], 0)[0], "it tried an address that is no simulator's"


def check_run_script(words: list[str]) -> None:
    script = (ROOT / "run").read_text()
    job, rest = words[1], words[2:]
    if job == "benchmark":
        [names] = re.findall(r"The benchmarks are (.*)\.", script)
        assert rest[0] in ["NAME", *re.findall(r"\w+", names)]
    elif job == "sanitize" and rest:
        check_presets(["--preset", rest[0]])
    elif job == "clean-root" and rest:
        assert rest[0] in shown.run_script_jobs()
    elif job != "test":
        usage = subprocess.check_output([ROOT / "run", "help"], text=True)
        lines = " ".join(re.findall(rf"^\./run {job} .*", usage, re.MULTILINE))
        assert lines
        assert {word for word in rest if word.startswith("-")} <= set(re.findall(r"--\w+", lines))


def check_presets(words: list[str]) -> None:
    kind = "test" if words[0] == "ctest" else "build" if "--build" in words else "configure"
    presets = json.loads((ROOT / "CMakePresets.json").read_text())[f"{kind}Presets"]
    assert words[words.index("--preset") + 1] in [preset["name"] for preset in presets]


def check_script(stage: Rehearsal, script: str) -> None:
    """Other programs' commands are checked for syntax, and for the files of ours they name."""
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for words in shown.simple_commands(script):
        for path in filter(REPOSITORY_PATH.fullmatch, words):
            assert list(ROOT.glob(path)), f"there is no {path}"
        if (given := shown.program_words(words)) is not None:
            with mock.patch.dict(stage.tokenpace.env, shown.LAUNCHERS.get(words[0], {})):
                stage.check(given)
        elif words[0] == "./run":
            check_run_script(words)
        elif "--preset" in words:
            check_presets(words)


def with_keys(stage: Rehearsal, config: str) -> None:
    for name in re.findall(r'key_env = "(\w+)"', config):
        stage.tokenpace.env[name] = f"made-up-{name}"


def check_toml(stage: Rehearsal, text: str) -> None:
    settings, path = tomllib.loads(text), stage.tokenpace.folder / "shown.toml"
    if "command" in settings:
        path.write_text(text)
        stage.accept("tune", path.name, "--model", "model.gguf", "--dry-run")
        return
    if not settings.keys() & {"targets", "pipelines", "routes", "keys"}:
        text = f'[routes.chat]\ntargets = ["large", "small"]\n{text}'
    for name in set(NAMED_TARGETS) - set(settings.get("targets", {})):
        text += f'\n[targets.{name}]\nurl = "{stage.urls[0]}/{name}/v1"'
    if "router.json" in text:
        stage.check(shlex.split("pick small large --eval cases.csv --router router.json"))
    path.write_text(text)
    with_keys(stage, text)
    if "pipelines" not in settings:
        stage.accept("serve", "--config", path.name, "--check")
    for name, pipeline in settings.get("pipelines", {}).items():
        first = str(pipeline["stages"][0])
        listens = "transcriptions" in str(settings.get("targets", {}).get(first))
        audio = ["--audio", "hello.wav"] if listens else []
        stage.accept("bench", name, *audio, "--config", path.name, "--dry-run")


@blocks_in("sh")
def test_commands(stage: Rehearsal, block: Block) -> None:
    check_script(stage, block.text)


def test_the_examples_in_the_help(stage: Rehearsal, prepared: Path) -> None:
    top = stage.accept("--help")
    commands = re.findall(r"^  ([a-z]+)  ", top, re.MULTILINE)
    assert "bench" in commands
    for text in [top, *(stage.accept(command, "--help") for command in commands)]:
        for example in shown.help_examples(text):
            # Each stands alone, so `last` must not be the run of the one before.
            for path in stage.tokenpace.folder.glob("runs.db*"):
                path.unlink()
            shutil.copytree(prepared, stage.tokenpace.folder, dirs_exist_ok=True)
            check_script(stage, example)


@blocks_in("toml")
def test_configurations(stage: Rehearsal, block: Block) -> None:
    check_toml(stage, block.text)


@blocks_in("json")
def test_json(block: Block) -> None:
    assert json.loads(block.text)


@blocks_in("yaml")
def test_yaml(block: Block) -> None:
    assert all(yaml.safe_load_all(block.text))


@blocks_in("csv")
def test_cases(stage: Rehearsal, block: Block) -> None:
    (stage.tokenpace.folder / "cases.csv").write_text(block.text)
    stage.check(shlex.split("pick small large --eval cases.csv"))


@blocks_in("python")
def test_python(
    tokenpace: Program,
    urls: list[str],
    block: Block,
    monkeypatch: pytest.MonkeyPatch,
    capsys: pytest.CaptureFixture[str],
) -> None:
    """Runs it against a gateway. A line that ends in `# until X is Y` is repeated until it is."""
    gateway = Gateway(tokenpace, config=f'[routes.chat]\ntargets = ["{urls[0]}"]\nbatch = {{}}')
    body = {"model": "chat", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 3}
    line = {"custom_id": "one", "method": "POST", "url": "/v1/chat/completions", "body": body}
    (tokenpace.folder / "requests.jsonl").write_text(json.dumps(line) + "\n")
    monkeypatch.chdir(tokenpace.folder)
    text = re.sub(r"https?://[\w.:-]+", gateway.url, block.text)
    names = {"openai": openai}
    for statement in ast.parse(text).body:
        wait = re.search(r"# until (.+) is (.+)", text.splitlines()[statement.lineno - 1])
        code, done = ast.unparse(statement), f"{wait[1]} == {wait[2]}" if wait else "True"
        until(lambda code=code, done=done: exec(code, names) or eval(done, names))
    assert capsys.readouterr().out.strip()


def test_no_block_is_passed_over() -> None:
    checked = {"sh", "toml", "json", "yaml", "csv", "python"}
    assert {block.language for block in BLOCKS} - {"text"} == checked
    for page in shown.PAGES:
        text = page.read_text()
        assert text.count("```") == 2 * len(shown.FENCE.findall(text)), page.name


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("tokenpace bnech localhost:8080", "no command bnech"),
        ("./run bench localhost:8080 --budgte voice", "no flag --budgte"),
        ("tokenpace bench localhost:8080 --capacity --budget vioce", "vioce"),
        ("tokenpace bench localhost:8080 --budget chat,ttfo.p99<2s", "ttfo.p99"),
        ("tokenpace bench localhost:8080 --ramp 5", "--ramp"),
        ("mpirun -n 4 tokenpace bench gpu1:8000 \\\n  --duration 5parsecs", "--duration"),
        ("mpirun tokenpace bench a:1 : tokenpace bench a:1 --regoin us", "--regoin"),
        ("tokenpace bench gpu1:8000 --cluster redis://head:6379", "no launcher"),
        ("srun -N 2 tokenpace serve gpu1:8000 --budget ttft=300", "unit"),
        ("tokenpace runs && tokenpace watch grok/llama --every 5m", "grok"),
        ("tokenpace tune vllm --model m --budget ttft=1parsec", "parsec"),
        ("tokenpace explain localhost:8000 --input-tokens lots", "--input-tokens"),
        ("tokenpace report last --by nonsense", "nonsense"),
        ("tokenpace bench TARGET... [--bugdet TEXT]", "--bugdet"),
    ],
)
def test_a_wrong_command_is_caught(stage: Rehearsal, script: str, complaint: str) -> None:
    with pytest.raises(RefusedError) as refusal:
        check_script(stage, script)
    assert complaint in str(refusal.value).split("\n", 1)[-1]


@pytest.mark.parametrize("text", ['cache = { ttl = "10" }', "cahce = {}", 'budget = "vioce"'])
def test_a_wrong_setting_is_caught(stage: Rehearsal, text: str) -> None:
    with pytest.raises(RefusedError, match=r"shown\.toml:3"):
        check_toml(stage, text)


def test_the_example_client(tokenpace: Program, urls: list[str]) -> None:
    [words] = [
        words
        for block in BLOCKS
        if block.language == "sh"
        for words in shown.simple_commands(block.text)
        if "examples/cascade_client.py" in words
    ]
    route = (
        f'[routes.chat]\ntargets = ["{urls[0]}", "{urls[1]}"]\ncascade = {{ fast = "{urls[1]}" }}'
    )
    gateway = Gateway(tokenpace, config=route)
    words = [gateway.url if word.startswith("http") else word for word in words[1:]]
    assert subprocess.check_output([sys.executable, *words], cwd=ROOT, timeout=300).strip()


def test_the_example_workflow(stage: Rehearsal) -> None:
    workflow = yaml.safe_load((ROOT / "examples" / "github-workflow.yml").read_text())
    [gate] = [s["run"] for s in workflow["jobs"]["gate"]["steps"] if "gate.sh" in s.get("run", "")]
    stage.check(["compare", "before:8000", "after:8000", *shlex.split(gate)[3:], "--markdown"])


def with_config(stage: Rehearsal, words: list[str], config: str) -> list[str]:
    """The words, with the file under /etc replaced by one whose targets are simulators."""
    config = re.sub(r"http://[\w.:-]+", stage.urls[0], config)
    (stage.tokenpace.folder / "tokenpace.toml").write_text(config)
    with_keys(stage, config)
    return [word.replace("/etc/tokenpace/", "") for word in words]


def test_the_systemd_unit(stage: Rehearsal, required: Callable[..., str]) -> None:
    unit = (ROOT / "deploy" / "tokenpace.service").read_text()
    commands = re.findall(r"^Exec\w+=tokenpace (.*)", unit, re.MULTILINE)
    assert commands
    for command in commands:
        config = (ROOT / "deploy" / "tokenpace.toml").read_text()
        stage.check(with_config(stage, shlex.split(command), config))

    copy = stage.tokenpace.folder / "tokenpace.service"
    copy.write_text(unit.replace("=tokenpace serve", f'="{BINARY}" serve'))
    analyze = required(shutil.which("systemd-analyze"), "systemd-analyze")
    done = subprocess.run([analyze, "verify", "--man=no", copy], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert copy.name not in done.stderr


def test_the_manifests_fit_the_schemas() -> None:
    for _, manifest in shown.manifests():
        assert kubernetes_validate.validate(manifest, "1.37", strict=True)


@pytest.mark.parametrize("kind", ["StatefulSet", "Job"])
def test_the_manifests_commands(stage: Rehearsal, kind: str) -> None:
    by_kind = {manifest["kind"]: manifest for _, manifest in shown.manifests()}
    [container] = by_kind[kind]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == stage.accept("--version").strip().replace(" ", ":")
    variables = {each["name"]: each.get("value", "made-up") for each in container.get("env", [])}
    if kind == "Job":
        job = by_kind[kind]["spec"]
        assert job["completions"] == job["parallelism"] == int(variables["TOKENPACE_RANKS"])
        variables["JOB_COMPLETION_INDEX"] = "0"
    stage.tokenpace.env |= variables
    config = by_kind["ConfigMap"]["data"]["tokenpace.toml"]
    stage.check(with_config(stage, container["args"], config))
