"""A voice agent in Pipecat or LiveKit Agents, with its own tracing on. It prints each wait.

The caller is a tone, which is speech to a detector that goes by loudness. Each wait is timed here,
from the end of the tone to the first sound that the framework plays.
"""

import asyncio
import json
import sys
import time

import numpy as np
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = "sim/fast"
INSTRUCTIONS = "Speak of quokkas."
RATE, FRAME_SECONDS, SAMPLES = 16_000, 0.02, 320
TONE = (np.sin(np.arange(SAMPLES) * np.pi / 20) * 12_000).astype(np.int16).tobytes()
SILENCE = bytes(len(TONE))


class Caller:
    """Speaks, waits for the reply, listens for a second, and then breaks in."""

    def __init__(self, turns):
        self.turns = turns
        self.waits_ms = []
        self.stopped_at = None
        self.hung_up = asyncio.Event()

    def hear(self):
        if self.stopped_at:
            self.waits_ms.append((time.perf_counter() - self.stopped_at) * 1e3)
            self.stopped_at = None

    async def frames(self):
        due = time.perf_counter()
        for frame in self.script():
            due += FRAME_SECONDS
            await asyncio.sleep(due - time.perf_counter())
            yield frame
        self.hung_up.set()

    def script(self):
        for _ in range(self.turns):
            yield from [SILENCE] * 50 + [TONE] * 60
            self.stopped_at = time.perf_counter()
            while self.stopped_at:
                yield SILENCE
        yield from [SILENCE] * 50


async def pipecat(caller, _provider):
    from pipecat.audio.vad.vad_analyzer import VADAnalyzer, VADParams
    from pipecat.frames.frames import InputAudioRawFrame
    from pipecat.pipeline.pipeline import Pipeline
    from pipecat.pipeline.worker import PipelineParams, PipelineWorker
    from pipecat.processors.aggregators import llm_response_universal as aggregators
    from pipecat.processors.aggregators.llm_context import LLMContext
    from pipecat.services.openai.llm import OpenAILLMService
    from pipecat.services.openai.stt import OpenAISTTService
    from pipecat.services.openai.tts import OpenAITTSService
    from pipecat.transports.base_output import BaseOutputTransport
    from pipecat.transports.base_transport import TransportParams
    from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
    from pipecat.turns.user_turn_strategies import UserTurnStrategies
    from pipecat.workers.runner import WorkerRunner

    class Loudness(VADAnalyzer):
        def num_frames_required(self):
            return SAMPLES

        def voice_confidence(self, buffer):
            return float(any(buffer))

    class Speaker(BaseOutputTransport):
        async def start(self, frame):
            await super().start(frame)
            await self.set_transport_ready(frame)

        async def write_audio_frame(self, frame):
            caller.hear()
            await asyncio.sleep(frame.num_frames / frame.sample_rate)
            return True

    def service(kind, **more):
        return kind(api_key="made-up", settings=kind.Settings(model=MODEL, **more))

    user, assistant = aggregators.LLMContextAggregatorPair(
        LLMContext(),
        user_params=aggregators.LLMUserAggregatorParams(
            vad_analyzer=Loudness(params=VADParams(min_volume=0)),
            user_turn_strategies=UserTurnStrategies(stop=[SpeechTimeoutUserTurnStopStrategy()]),
        ),
    )
    stages = [
        service(OpenAISTTService),
        user,
        service(OpenAILLMService, system_instruction=INSTRUCTIONS),
        service(OpenAITTSService),
        Speaker(TransportParams(audio_out_enabled=True)),
        assistant,
    ]
    params = PipelineParams(enable_metrics=True, enable_usage_metrics=True)
    worker = PipelineWorker(Pipeline(stages), params=params, enable_tracing=True)
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    started = asyncio.Event()
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    await started.wait()
    async for frame in caller.frames():
        await worker.queue_frame(InputAudioRawFrame(frame, RATE, 1))
    await worker.cancel()
    await running


async def livekit(caller, provider):
    from livekit import rtc
    from livekit.agents import Agent, AgentSession, telemetry, vad
    from livekit.agents.voice import io
    from livekit.plugins import openai

    class LoudnessStream(vad.VADStream):
        async def _main_task(self):
            speech, quiet = [], 0.0

            def say(kind):
                self._event_ch.send_nowait(
                    vad.VADEvent(
                        kind,
                        0,
                        time.time(),
                        len(speech) * FRAME_SECONDS,
                        quiet,
                        frames=list(speech),
                        speaking=bool(speech),
                        raw_accumulated_silence=quiet,
                        raw_accumulated_speech=0 if quiet else len(speech) * FRAME_SECONDS,
                    )
                )

            async for frame in self._input_ch:
                if not isinstance(frame, rtc.AudioFrame):
                    continue
                quiet = 0.0 if any(frame.data) else quiet + FRAME_SECONDS
                if not quiet:
                    speech.append(frame)
                    if len(speech) == 1:
                        say(vad.VADEventType.START_OF_SPEECH)
                say(vad.VADEventType.INFERENCE_DONE)
                if speech and quiet > 0.25:
                    say(vad.VADEventType.END_OF_SPEECH)
                    speech = []

    class Loudness(vad.VAD):
        def stream(self):
            return LoudnessStream(self)

    class Microphone(io.AudioInput):
        frames = caller.frames()

        async def __anext__(self):
            return rtc.AudioFrame(await anext(self.frames), RATE, 1, SAMPLES)

    class Speaker(io.AudioOutput):
        """It is still playing whenever the caller breaks in."""

        playing = False

        async def capture_frame(self, frame):
            await super().capture_frame(frame)
            if not self.playing:
                self.playing = True
                caller.hear()
                self.on_playback_started(created_at=time.time())

        def flush(self):
            super().flush()

        def clear_buffer(self):
            if self.playing:
                self.playing = False
                self.on_playback_finished(playback_position=1, interrupted=True)

    telemetry.set_tracer_provider(provider)
    session = AgentSession(
        vad=Loudness(capabilities=vad.VADCapabilities(update_interval=FRAME_SECONDS)),
        stt=openai.STT(model=MODEL, use_realtime=False),
        llm=openai.LLM(model=MODEL),
        tts=openai.TTS(model=MODEL, response_format="pcm"),
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
        aec_warmup_duration=None,
    )
    session.input.audio = Microphone(label="caller")
    session.output.audio = Speaker(label="caller", capabilities=io.AudioOutputCapabilities(False))
    await session.start(Agent(instructions=INSTRUCTIONS), record=False)
    await caller.hung_up.wait()
    await session.aclose()


async def main(framework, turns):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    caller = Caller(int(turns))
    await asyncio.wait_for(globals()[framework](caller, provider), 90)
    provider.shutdown()
    print(json.dumps(caller.waits_ms))


asyncio.run(main(*sys.argv[1:]))
