"""The long-lived engine process: `python -m saga_engine.worker`. docs/architecture.md has the protocol."""

import json
import os
import queue
import sys
import threading
import time
import traceback
from typing import Any, TextIO

from saga_engine import jobs
from saga_engine.errors import InputError, describe_shortage
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.requests import REQUESTS
from saga_engine.version import __version__

PROTOCOL = 1
PROGRESS_INTERVAL = 0.05
EXIT_GRACE = 2.0


class Cancelled(BaseException):
    """Stops a job from within its progress call. Like Ctrl-C, it passes handlers of ordinary errors."""


class Worker:
    """Runs requests one after another, while a thread reads on for answers, cancellations and the end of input."""

    def __init__(self, incoming: TextIO, outgoing: TextIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._requests: queue.Queue[Summary | None] = queue.Queue()
        self._answers: queue.Queue[Summary] = queue.Queue()
        self._cancelled: set[int] = set()
        self._closed = False
        self._last_progress = ("", 0.0)

    def serve(self) -> None:
        self._send({"event": "hello", "protocol": PROTOCOL, "version": __version__})
        threading.Thread(target=self._read, daemon=True).start()
        while (message := self._requests.get()) is not None:
            outcome = self._outcome(message)
            self._cancelled.discard(message["id"])
            self._send({"id": message["id"], **outcome})

    def _read(self) -> None:
        try:
            for line in self._incoming:
                match message := _parsed(line):
                    case {"cancel": int(number)}:
                        self._cancelled.add(number)
                    case {"id": int(), "answer": _}:
                        self._answers.put(message)
                    case {"id": int()}:
                        self._requests.put(message)
                    case _:
                        self._requests.put({"id": None})
        finally:
            # The caller is gone. Let a running job clean up, but never outlive the caller for long.
            self._closed = True
            self._requests.put(None)
            time.sleep(EXIT_GRACE)
            os._exit(1)

    def _outcome(self, message: Summary) -> Summary:
        try:
            number, job, options = message["id"], message.get("job"), message.get("options", {})
            self._stop_if_cancelled(number)
            if not (isinstance(job, str) and isinstance(options, dict)):
                raise InputError('a request is a line of JSON like {"id": 1, "job": "doctor", "options": {}}')
            if job not in REQUESTS:
                raise InputError(f"this engine has no job {job!r}")
            request = REQUESTS[job].from_options(options)
            jobs.load_for_good(job)
            caller = Caller(lambda *step: self._progress(number, *step), lambda question: self._ask(number, question))
            return {"event": "result", "result": jobs.run(request, caller)}
        except Cancelled:
            return {"event": "cancelled"}
        except InputError as error:
            return {"event": "error", "kind": "input", "message": str(error)}
        except (OSError, MemoryError) as error:
            return {"event": "error", "kind": "system", "message": describe_shortage(error)}
        except Exception as error:
            details = {"message": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
            return {"event": "error", "kind": "internal", **details}

    def _stop_if_cancelled(self, number: int) -> None:
        if self._closed or number in self._cancelled:
            raise Cancelled

    def _progress(self, number: int, stage: str, fraction: float) -> None:
        self._stop_if_cancelled(number)
        if stage != self._last_progress[0] or time.monotonic() > self._last_progress[1] + PROGRESS_INTERVAL:
            self._last_progress = (stage, time.monotonic())
            self._send({"id": number, "event": "progress", "stage": stage, "fraction": fraction})

    def _ask(self, number: int, question: Summary) -> Summary:
        self._send({"id": number, "event": "ask", "question": question})
        while True:
            self._stop_if_cancelled(number)
            try:
                message = self._answers.get(timeout=PROGRESS_INTERVAL)
            except queue.Empty:
                continue
            if message.get("id") == number:
                return message["answer"]

    def _send(self, message: Summary) -> None:
        print(json.dumps(message), file=self._outgoing, flush=True)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def main() -> None:
    # The protocol gets streams of its own, so that a victim that prints or reads cannot disturb it.
    # On Windows, importing numpy would also hang for as long as a thread reads the standard input itself.
    incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="surrogateescape")
    outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    Worker(incoming, outgoing).serve()


if __name__ == "__main__":
    main()
