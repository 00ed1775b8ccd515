"""An agent with one tool in each Python library, set up as that library's own guide has it.

`python clients.py LIBRARY` reads a job from each line of its input, and writes a line for each.
One process serves several, since these libraries take seconds to import.
"""

import asyncio
import json
import os
import sys
import traceback

QUESTION = "Look up Paris, and then tell me what you found."
# One for every job, since a library may keep its connections from one to the next.
LOOP = asyncio.Runner()


def openai_agents(model, tool):
    import agents

    agent = agents.Agent(
        name="Finder", instructions="Be brief.", model=model, tools=[agents.function_tool(tool)]
    )

    async def run():
        result = agents.Runner.run_streamed(agent, QUESTION)
        return [
            event.data.delta
            async for event in result.stream_events()
            if event.type == "raw_response_event"
            and event.data.type == "response.output_text.delta"
        ]

    return LOOP.run(run())


def pydantic_ai(model, tool):
    import pydantic_ai as ai

    agent = ai.Agent(f"openai:{model}", instructions="Be brief.", tools=[tool])
    pieces = []

    async def watch(_, events):
        async for event in events:
            if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
                pieces.append(event.part.content)
            elif isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
                pieces.append(event.delta.content_delta)

    LOOP.run(agent.run(QUESTION, event_stream_handler=watch))
    return pieces


def langchain(model, tool):
    from langchain.agents import create_agent

    agent = create_agent(f"openai:{model}", tools=[tool], system_prompt="Be brief.")
    stream = agent.stream({"messages": [QUESTION]}, stream_mode="messages")
    return [chunk.text for chunk, about in stream if about["langgraph_node"] == "model"]


def google_genai(model, tool):
    from google import genai

    with genai.Client() as client:
        config = {"tools": [tool], "system_instruction": "Be brief."}
        chat = client.chats.create(model=model, config=config)
        return [
            part.text
            for chunk in chat.send_message_stream(QUESTION)
            for part in chunk.parts or []
            if part.text and not part.thought
        ]


def ollama(model, tool):
    from ollama import Client

    client = Client()
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    for _ in range(10):
        parts = [part.message for part in client.chat(model, messages, tools=[tool], stream=True)]
        pieces = [part.content or "" for part in parts]
        calls = [call for part in parts for call in part.tool_calls or []]
        if not calls:
            return pieces
        said = {"content": "".join(pieces), "thinking": "".join(p.thinking or "" for p in parts)}
        messages.append({"role": "assistant", "tool_calls": calls, **said})
        for call in calls:
            result = tool(**call.function.arguments)
            messages.append({"role": "tool", "tool_name": call.function.name, "content": result})
    raise RuntimeError("the model never stopped calling its tool")


def do(library, job):
    asked = []

    def look_up(text: str) -> str:
        """Looks a text up.

        Args:
            text: What to look up.
        """
        asked.append(text)
        return job["results"][len(asked) - 1]

    os.environ.update(job["env"])
    try:
        pieces = library(job["model"], look_up)
    except Exception:
        return {"error": traceback.format_exc()}
    return {"asked": asked, "pieces": [piece for piece in pieces if piece]}


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(do(globals()[sys.argv[1]], json.loads(line))), file=answers, flush=True)
