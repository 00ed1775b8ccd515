"""The Codex CLI, which speaks only the Responses API, edits a file through a chat-only engine."""

import json
import os
import subprocess

import pytest
from gateways import DONE, closing
from servers import STREAM_HEAD, event

from scripts import engine

PATCH = "*** Begin Patch\n*** Update File: note.txt\n@@\n-Helo\n+Hello\n*** End Patch\n"
CALLED = b'data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}\n\ndata: [DONE]\n\n'
SETTINGS = """
model = "{model}"
model_provider = "tokenpace"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.tokenpace]
name = "tokenpace"
base_url = "{url}/v1"
env_key = "GATEWAY_KEY"
"""


def editor(head, body):
    """Reads the file, patches it, and says so."""
    if not head.startswith("POST /v1/chat/completions "):
        return closing(404, {"error": {"message": "Not found"}})
    request = json.loads(body)
    tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
    step = sum(message["role"] == "tool" for message in request["messages"])
    if step == 2:
        return STREAM_HEAD + event(content="I fixed ") + event(content="the typo.") + DONE
    if step == 0:
        name, arguments = "exec_command", {"cmd": "cat note.txt"}
    elif "apply_patch" in tools:
        [parameter] = tools["apply_patch"]["parameters"]["properties"]
        name, arguments = "apply_patch", {parameter: PATCH}
    else:
        name, arguments = "exec_command", {"cmd": f"apply_patch <<'END'\n{PATCH}END\n"}
    text = json.dumps(arguments)
    opening = {"index": 0, "id": f"call_{step}", "type": "function", "function": {"name": name}}
    pieces = [text[start : start + 7] for start in range(0, len(text), 7)]
    rest = [{"index": 0, "function": {"arguments": piece}} for piece in pieces]
    return STREAM_HEAD + b"".join(event(tool_calls=[call]) for call in [opening, *rest]) + CALLED


# Only under the name of a model that it knows does Codex offer apply_patch, which is a custom tool.
@pytest.mark.parametrize(
    ("model", "edits_with"), [("coder", "exec_command"), ("gpt-5.5", "apply_patch")]
)
def test_codex_edits_a_file(serve, upstream, bare_environment, tmp_path, model, edits_with):
    target = upstream(editor)
    gateway = serve(
        config=f'[targets.engine]\nurl = "{target.address}"\nmodel = "m"\n'
        f'[routes."{model}"]\ntargets = ["engine"]\ndrop_tools = ["web_search"]\n'
    )
    home, project = tmp_path / "codex", tmp_path / "project"
    home.mkdir()
    project.mkdir()
    (home / "config.toml").write_text(SETTINGS.format(model=model, url=gateway.url))
    (project / "note.txt").write_text("Helo\nfrom Lisbon\n")
    node = engine.CACHE / "nodejs" / "bin" / "node"
    codex = engine.CACHE / "node-agents" / "node_modules" / ".bin" / "codex"
    env = {"CODEX_HOME": str(home), "GATEWAY_KEY": "made-up", "PATH": os.defpath}
    done = subprocess.run(
        [
            node,
            codex,
            "exec",
            "--skip-git-repo-check",
            "--sandbox=workspace-write",
            "Fix the typo.",
        ],
        cwd=project,
        env=bare_environment() | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, done.stdout.strip()) == (0, "I fixed the typo."), done.stderr
    assert (project / "note.txt").read_text() == "Hello\nfrom Lisbon\n", done.stderr

    messages = target.body["messages"]
    calls = [call for message in messages for call in message.get("tool_calls", [])]
    assert [call["function"]["name"] for call in calls] == ["exec_command", edits_with]
    results = {m["tool_call_id"]: json.dumps(m["content"]) for m in messages if m["role"] == "tool"}
    assert "from Lisbon" in results["call_0"]
    assert "M note.txt" in results["call_1"]
    assert [(r["status"], r["target"]) for r in gateway.stop()] == [("ok", "engine")] * 3
