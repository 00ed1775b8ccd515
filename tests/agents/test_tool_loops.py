"""Each library streams three tool calls and an answer through the gateway, from each target."""

import json
import secrets
import select
import subprocess
import sys
from pathlib import Path

import pytest
from servers import STREAM_HEAD, relay, serving

from scripts import engine
from scripts.harness import simulator

HERE = Path(__file__).parent
CALLS = 3
LIBRARIES = ["openai_agents", "pydantic_ai", "langchain", "vercel", "google_genai", "ollama"]
PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": ":streamGenerateContent",
}

SETTINGS = {
    "OPENAI_API_KEY": "made-up",
    "GEMINI_API_KEY": "made-up",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture(scope="module", params=LIBRARIES)
def agent(request, bare_environment):
    env = bare_environment() | SETTINGS
    command = [sys.executable, HERE / "clients.py", request.param]
    if request.param == "vercel":
        command = [engine.CACHE / "nodejs" / "bin" / "node", HERE / "vercel_client.cjs"]
        env["NODE_PATH"] = str(engine.CACHE / "node-agents" / "node_modules")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, cwd=env["HOME"], **pipes) as process:

        def run(url, route, results):
            addresses = {
                "GOOGLE_GEMINI_BASE_URL": url,
                "OLLAMA_HOST": url,
                "OPENAI_BASE_URL": f"{url}/v1",
            }
            job = {"env": addresses, "model": route, "results": results}
            print(json.dumps(job), file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], 600)[0], "the agent hangs"
            outcome = json.loads(process.stdout.readline())
            assert "error" not in outcome, outcome["error"]
            return outcome

        run.library = request.param
        yield run
        process.kill()


def tool_messages(api, body):
    """Each result in a request, having checked that it follows the call that it answers."""
    if api == "openai-chat":
        items = [item for turn in body["messages"] for item in turn.get("tool_calls") or [turn]]
        calls = [item["id"] for item in items if item.get("type") == "function"]
        results = [(i["tool_call_id"], i["content"]) for i in items if i.get("role") == "tool"]
    elif api == "openai-responses":
        items = body["input"]
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        results = [(item["call_id"], item["output"]) for item in items if "output" in item]
    elif api == "anthropic":
        lists = [turn["content"] for turn in body["messages"] if isinstance(turn["content"], list)]
        items = [block for blocks in lists for block in blocks]
        calls = [item["id"] for item in items if item["type"] == "tool_use"]
        results = [(i["tool_use_id"], i["content"]) for i in items if i["type"] == "tool_result"]
    else:
        items = [part for turn in body["contents"] for part in turn["parts"]]
        calls = [item["functionCall"]["name"] for item in items if "functionCall" in item]
        answers = [item["functionResponse"] for item in items if "functionResponse" in item]
        results = [(answer["name"], answer["response"]) for answer in answers]
    assert [call for call, _ in results] == calls
    assert api == "gemini" or len(set(calls)) == len(calls)
    return [json.dumps(result) for _, result in results]


def run_loop(agent, serve, api, address, settings="", route="agent"):
    results = [f"fact {secrets.token_hex(3)}" for _ in range(CALLS)]
    seen = []
    with relay(address, seen) as watched:
        gateway = serve(
            config=f'[targets.t]\nurl = "{watched}"\napi = "{api}"\nmodel = "m"\n'
            f'only_api = true\n[routes.{route}]\ntargets = ["t"]\n{settings}'
        )
        outcome = agent(gateway.url, route, results)
        records = gateway.stop()

    assert len(outcome["asked"]) == CALLS
    assert len(seen) == CALLS + 1
    for step, (head, body) in enumerate(seen):
        assert PATHS[api] in head.partition("\r\n")[0]
        assert api == "gemini" or body["stream"]
        assert "Be brief." in json.dumps(body)
        assert "Looks a text up." in json.dumps(body["tools"])
        arrived = tool_messages(api, body)
        assert len(arrived) == step
        assert all(result in message for result, message in zip(results, arrived, strict=False))
    assert [(r["status"], r["target"]) for r in records] == [("ok", "t")] * (CALLS + 1)
    assert all(record["ttft_ms"] > 0 and record["output_tokens"] > 0 for record in records)
    return outcome, seen[-1][1]


@pytest.mark.parametrize("reasoning", ["0", "4"], ids=["plain", "reasoning"])
@pytest.mark.parametrize("api", PATHS)
def test_a_simulated_target(agent, serve, api, reasoning):
    flags = ["--base-delay", "1ms", "--tpot", "0.2ms", "--model", "m", "--reasoning", reasoning]
    with simulator("--tool-calls", str(CALLS), *flags) as url:
        settings = ""
        # It sends back only the id of the model's reasoning, so somebody must have kept the rest.
        if agent.library == "vercel" and reasoning != "0" and api != "openai-responses":
            with pytest.raises(AssertionError, match="Give the route store_responses"):
                run_loop(agent, serve, api, url)
            settings = "store_responses = {}"
        # It sends a signature back only to a model that it knows to make them.
        signs = agent.library == "pydantic_ai" and reasoning != "0" and api == "anthropic"
        outcome, last = run_loop(agent, serve, api, url, settings, "gpt-5" if signs else "agent")
    # LangChain drops what OpenAI's chat API does not define, and Ollama's has no signatures.
    if api == "anthropic" and reasoning != "0" and agent.library not in ("langchain", "ollama"):
        firsts = [turn["content"][0] for turn in last["messages"] if turn["role"] == "assistant"]
        assert [block.get("signature") for block in firsts] == ["simulated"] * CALLS
    assert [len(text.split()) for text in outcome["asked"]] == [12] * CALLS
    assert len("".join(outcome["pieces"]).replace(".", " .").split()) == 200
    assert len(outcome["pieces"]) > 1


@pytest.fixture(scope="session")
def llama():
    """The model is too small to choose a tool, so it is made to call one until it has three."""
    flags = ["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--temp", "0", "--jinja"]
    template = ["--chat-template-file", str(HERE / "tools.jinja")]
    with engine.serve(engine.find_server(), engine.find_model(), *flags, *template) as address:

        def insist(head, body, link):
            if not head.startswith("POST"):
                return
            request = json.loads(body)
            done = len(tool_messages("openai-chat", request)) == CALLS
            request["tool_choice"] = "none" if done else "required"
            request |= {"parallel_tool_calls": False, "max_tokens": 16 if done else 80}
            # llama.cpp lets text come before a required call, and this model would never end it.
            request["logit_bias"] = [["<", False if done else 7]]
            url = f"http://{address}{head.split()[1]}"
            with engine.DIRECT.open(url, json.dumps(request).encode()) as reply:
                link.sendall(STREAM_HEAD)
                for line in reply:
                    link.sendall(line)

        with serving(insist) as insisting:
            yield insisting


def test_llama_cpp(agent, serve, llama):
    outcome, _ = run_loop(agent, serve, "openai-chat", llama)
    assert "".join(outcome["pieces"]).strip()
